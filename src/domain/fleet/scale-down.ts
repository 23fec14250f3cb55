import type { NodeLoads } from '../gameserver/node-loads.ts';
import { type Compare, compareNames, comparePriorities, compareText } from '../gameserver/priorities.ts';
import type { GameServer } from '../gameserver/schema.ts';
import { isBeforeReady } from '../gameserver/state.ts';
import type { GameServerSet } from './schema.ts';

type Ordering = Pick<GameServerSet['spec'], 'scheduling' | 'priorities'>;

export const compareUnreadyFirst: Compare<GameServer> = (a, b) =>
  Number(isBeforeReady(b.status.state)) - Number(isBeforeReady(a.status.state));

/** The first to remove comes first. Packed empties the emptiest nodes, so that they can be given back. */
export function scaleDownOrder({ scheduling, priorities }: Ordering, loads: NodeLoads): Compare<GameServer> {
  if (scheduling !== 'Packed') {
    return (a, b) =>
      comparePriorities(a, b, priorities) ||
      compareText(a.metadata.creationTimestamp, b.metadata.creationTimestamp) ||
      compareNames(a, b);
  }
  const serversBeside = ({ status }: GameServer) => {
    const { ready, allocated } = loads.of(status.nodeName);
    return ready + allocated;
  };
  return (a, b) =>
    (a.status.nodeName === b.status.nodeName
      ? 0
      : serversBeside(a) - serversBeside(b) || compareText(a.status.nodeName ?? '', b.status.nodeName ?? '')) ||
    compareUnreadyFirst(a, b) ||
    comparePriorities(a, b, priorities) ||
    compareNames(a, b);
}

/** The first `count` in order. Taking a few of many costs one pass, not a sort of them all. */
export function firstInOrder<T>(items: Iterable<T>, count: number, compare: Compare<T>): T[] {
  if (count <= 0) return [];
  let kept: T[] = [];
  let cutoff: T | undefined;
  for (const item of items) {
    if (cutoff !== undefined && compare(item, cutoff) >= 0) continue;
    if (kept.push(item) < 2 * count) continue;
    kept = kept.sort(compare).slice(0, count);
    cutoff = kept.at(-1);
  }
  return kept.sort(compare).slice(0, count);
}
