import { join } from 'node:path';
import type { GameChecks } from '../../ports/game-checks.ts';
import { findListener } from './listener.ts';
import { Querier } from './querier.ts';

/** For a game on the sidecar's own network. `programFolder` holds the sidecar's program. */
export function localGameChecks(programFolder: string, rest: Pick<GameChecks, 'numberOf' | 'probe'>): GameChecks {
  const querier = new Querier(join(programFolder, 'query-worker.cjs'));
  return { findListener, query: (target) => querier.query(target), ...rest };
}
