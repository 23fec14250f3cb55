import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, RegattaError } from '../../domain/errors.ts';
import { toHostPort } from '../../domain/helpers/host-port.ts';
import { SERVICE_ACCOUNT_FOLDER } from '../../domain/pod/pod.ts';
import { type Clock, systemClock } from '../../ports/clock.ts';
import type { KubeClientOptions } from './client.ts';

/** The kubelet replaces a token at least two minutes before it expires. */
const REREAD_MS = 60_000;

/** How a process in a Pod reaches its cluster's API server, as the Pod's service account. */
export function inClusterOptions(
  env: NodeJS.ProcessEnv = process.env,
  folder = SERVICE_ACCOUNT_FOLDER,
  clock: Clock = systemClock,
): KubeClientOptions {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) {
    throw new RegattaError('BadRequest', 'not in a Pod: KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set');
  }
  const read = (name: string) => {
    try {
      return readFileSync(join(folder, name), 'utf8').trim();
    } catch (cause) {
      const remedy = 'The Pod must not set automountServiceAccountToken to false';
      throw new RegattaError('Unauthorized', `cannot read the service account: ${messageOf(cause)}. ${remedy}`);
    }
  };
  const follow = (name: string) => {
    let text = read(name);
    let readAtMs = clock.monotonicMs();
    return () => {
      if (clock.monotonicMs() - readAtMs >= REREAD_MS) {
        text = read(name);
        readAtMs = clock.monotonicMs();
      }
      return text;
    };
  };
  return {
    url: `https://${toHostPort(host, port)}`,
    // Set for the containers of one machine, which have no network path to the API.
    socketPath: env.REGATTA_API_SOCKET,
    token: follow('token'),
    currentCa: follow('ca.crt'),
    isEntitled: true,
  };
}
