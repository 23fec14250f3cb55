import type { KubeClient } from '../adapters/kubernetes/client.ts';
import { objectPath } from '../adapters/kubernetes/paths.ts';
import { ignoring } from '../domain/errors.ts';
import { AUTOSCALERS, FLEETS } from '../domain/kinds.ts';
import type { ObjectRef } from '../domain/objects/meta.ts';
import { withConnection } from './connection.ts';
import { Failure } from './failure.ts';
import type { ConnectionOptions } from './options.ts';
import { fullNameOf, parseName } from './targets.ts';
import { print, warn } from './terminal.ts';

interface ScaleOptions extends ConnectionOptions {
  readonly replicas?: number;
}

export async function scaleFleet(client: KubeClient, fleet: ObjectRef, replicas: number): Promise<void> {
  await client.request({
    method: 'PATCH',
    path: objectPath(FLEETS, fleet, 'scale'),
    contentType: 'application/merge-patch+json',
    body: { spec: { replicas } },
  });
}

export async function scale(words: readonly string[], options: ScaleOptions): Promise<void> {
  const { replicas } = options;
  // Were the parser to require it, it would say so instead of correcting a misspelling.
  if (replicas === undefined) throw new Failure('badInput', 'say how many, as in "regatta scale harbor --replicas 10"');
  const name = parseName(words, FLEETS);
  await withConnection(options, async ({ client, store, namespace }) => {
    await scaleFleet(client, { namespace, name }, replicas);
    print(`${fullNameOf(FLEETS, name)} scaled to ${replicas}`);
    const autoscalers = await store.list(AUTOSCALERS, { namespace }).catch(ignoring('Forbidden'));
    const autoscaler = autoscalers?.items.find(({ spec }) => spec.fleetName === name);
    if (autoscaler) warn(`the FleetAutoscaler ${autoscaler.metadata.name} also scales this Fleet, and may undo this`);
  });
}
