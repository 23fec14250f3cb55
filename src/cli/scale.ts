import { ignoring } from '../domain/errors.ts';
import { AUTOSCALERS, FLEETS } from '../domain/kinds.ts';
import { withConnection } from '../manage/connection.ts';
import { scaleFleet } from '../manage/scale.ts';
import { fullNameOf, parseName } from '../manage/targets.ts';
import { Failure } from '../terminal/failure.ts';
import type { ConnectionOptions } from '../terminal/options.ts';
import { print, warn } from '../terminal/output.ts';

interface ScaleOptions extends ConnectionOptions {
  readonly replicas?: number;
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
