import type { AllocationRequest } from '../domain/allocation/request.ts';
import type { NodeLoad } from '../domain/gameserver/node-loads.ts';
import { type Compare, compareNames, comparePriorities } from '../domain/gameserver/priorities.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';

export type Ordering = Pick<AllocationRequest, 'scheduling' | 'priorities'>;

const freePlayerSlots = ({ status: { players } }: GameServer): number =>
  players ? players.capacity - players.count : 0;

export const isRandom = ({ scheduling, priorities }: Ordering): boolean =>
  scheduling !== 'Packed' && !priorities?.length;

/** Packed takes from the busiest node first. */
export const compareLoads: Compare<NodeLoad> = (a, b) => b.allocated - a.allocated || b.ready - a.ready;

/** The order of taking, apart from the load of nodes. */
export function serverOrderOf(ordering: Ordering): Compare<GameServer> {
  if (isRandom(ordering)) return () => 0;
  const { scheduling, priorities } = ordering;
  const byPriorities: Compare<GameServer> = (a, b) => comparePriorities(a, b, priorities) || compareNames(a, b);
  if (scheduling !== 'Packed') return byPriorities;
  return (a, b) => freePlayerSlots(a) - freePlayerSlots(b) || byPriorities(a, b);
}
