import { objectPath } from '../adapters/kubernetes/paths.ts';
import { ignoring } from '../domain/errors.ts';
import { AUTOSCALERS, FLEETS } from '../domain/kinds.ts';
import { withConnection } from './connection.ts';
import type { ConnectionOptions } from './options.ts';
import { fullNameOf, parseName } from './targets.ts';
import { print, warn } from './terminal.ts';

interface ScaleOptions extends ConnectionOptions {
  readonly replicas: number;
}

export async function scale(words: readonly string[], options: ScaleOptions): Promise<void> {
  const name = parseName(words, FLEETS);
  await withConnection(options, async ({ client, store, namespace }) => {
    await client.request({
      method: 'PATCH',
      path: objectPath(FLEETS, { namespace, name }, 'scale'),
      contentType: 'application/merge-patch+json',
      body: { spec: { replicas: options.replicas } },
    });
    print(`${fullNameOf(FLEETS, name)} scaled to ${options.replicas}`);
    const autoscalers = await store.list(AUTOSCALERS, { namespace }).catch(ignoring('Forbidden'));
    const autoscaler = autoscalers?.items.find(({ spec }) => spec.fleetName === name);
    if (autoscaler) warn(`the FleetAutoscaler ${autoscaler.metadata.name} also scales this Fleet, and may undo this`);
  });
}
