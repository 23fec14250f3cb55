import { firstInOrder, scaleDownOrder } from '../../domain/fleet/scale-down.ts';
import type { Fleet } from '../../domain/fleet/schema.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import type { Context } from '../context.ts';

/** The servers that a scale-down would take, in its order. Nothing is looked at, or sorted, until it is needed. */
export function* removableOf(fleet: Fleet, { roster, loads }: Context): Iterable<GameServer> {
  const censuses = roster.setsOf(fleet).map((set) => roster.crewOf(set).census);
  // Only those that are part of the supply.
  const withStarting = !roster.isRollingOut(fleet);
  if (withStarting) for (const { failed } of censuses) yield* failed;
  const spare = censuses.flatMap(({ spare }) =>
    [...spare].filter(({ status }) => withStarting || status.state === 'Ready'),
  );
  const order = scaleDownOrder(fleet.spec, loads);
  for (let given = 0, count = 16; given < spare.length; given = count, count *= 16) {
    yield* firstInOrder(spare, count, order).slice(given);
  }
}
