import type { AllocationRequest } from '../domain/allocation/request.ts';
import type { NodeLoad, NodeLoads } from '../domain/gameserver/node-loads.ts';
import { type Compare, compareNames, comparePriorities } from '../domain/gameserver/priorities.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';

export type Ordering = Pick<AllocationRequest, 'scheduling' | 'priorities'>;

export const freePlayerSlots = ({ status: { players } }: GameServer): number | undefined =>
  players ? players.capacity - players.count : undefined;

export const isRandom = ({ scheduling, priorities }: Ordering): boolean =>
  scheduling !== 'Packed' && !priorities?.length;

/** The node whose load counts for the server, if any does. */
export const nodeToPackOf = ({ status }: GameServer, { scheduling }: Ordering): string =>
  (scheduling === 'Packed' && status.nodeName) || '';

/** Packed takes from the busiest node first. */
export const compareLoads: Compare<NodeLoad> = (a, b) => b.allocated - a.allocated || b.ready - a.ready;

/** The order of taking, apart from the load of nodes. */
export function serverOrderOf(ordering: Ordering): Compare<GameServer> {
  if (isRandom(ordering)) return () => 0;
  const { scheduling, priorities } = ordering;
  const byPriorities: Compare<GameServer> = (a, b) => comparePriorities(a, b, priorities) || compareNames(a, b);
  if (scheduling !== 'Packed') return byPriorities;
  return (a, b) => (freePlayerSlots(a) ?? 0) - (freePlayerSlots(b) ?? 0) || byPriorities(a, b);
}

export function takingOrderOf(ordering: Ordering, loads: NodeLoads): Compare<GameServer> {
  const loadOf = (server: GameServer) => loads.of(nodeToPackOf(server, ordering));
  const compareServers = serverOrderOf(ordering);
  return (a, b) => compareLoads(loadOf(a), loadOf(b)) || compareServers(a, b);
}
