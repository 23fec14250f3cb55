import type { StateCounts } from './explain.ts';
import type { ServerSelector } from './request.ts';

/** Why a selector found nothing, from the farthest miss to the nearest. */
const LACKS = ['NoMatch', 'AllBusy', 'OutOfBounds'] as const;
export type Lack = (typeof LACKS)[number];

export function lackOf({ gameServerState }: ServerSelector, counts: StateCounts): Lack {
  if (counts[gameServerState]) return 'OutOfBounds';
  return Object.values(counts).some(Boolean) ? 'AllBusy' : 'NoMatch';
}

export const nearerLack = (a: Lack, b: Lack): Lack => (LACKS.indexOf(a) > LACKS.indexOf(b) ? a : b);
