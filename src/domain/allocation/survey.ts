import type { GameServer } from '../gameserver/schema.ts';
import { describeScope, explainSelector, type StateCounts } from './explain.ts';
import { COUNTED_STATES, type CountedState, countedStateOf, isAvailable, isInScope } from './match.ts';
import type { ServerSelector } from './request.ts';

/** What one selector finds. */
export interface Survey {
  readonly selector: string;
  /** The servers that have its labels and list values. */
  readonly matching: StateCounts;
  /** Those of them that it could take now. */
  readonly available: number;
  readonly explanation: string;
}

export function survey(selector: ServerSelector, servers: readonly GameServer[]): Survey {
  const matching: Partial<Record<CountedState, number>> = {};
  const inScope = servers.filter((server) => isInScope(server, selector));
  for (const state of inScope.map(countedStateOf)) matching[state] = (matching[state] ?? 0) + 1;
  const available = inScope.filter((server) => isAvailable(server, selector)).length;
  const states = COUNTED_STATES.flatMap((state) => (matching[state] ? `${matching[state]} ${state}` : []));
  return {
    selector: [selector.gameServerState, ...describeScope(selector)].join(', '),
    matching,
    available,
    explanation: available
      ? `${available} of ${inScope.length} can be taken (${states.join(', ')})`
      : explainSelector(selector, matching),
  };
}
