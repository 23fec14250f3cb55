import { type Clock, sleep } from '../../ports/clock.ts';
import { processTable, signalProcess } from './process-table.ts';

/**
 * Every process of a run inherits this variable, whose value is random and recorded before any of them exists. It finds
 * a child that left its group, and a game whose sidecar died before it could record the pid.
 */
export const RUN_VARIABLE = 'REGATTA_RUN_ID';

const LONGEST_PAUSE_MS = 2000;

/** Kills all that is left of a run, and resolves once it has gone. `groups` must be known to be the run's. */
export async function killLeftovers(runId: string, groups: readonly number[], clock: Clock): Promise<void> {
  let known = new Set(groups);
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    const left = await processTable.search(known, `${RUN_VARIABLE}=${runId}`);
    if (left.length === 0) return;
    // A game leads its own session, and no process can join a group from outside its session: none is a stranger.
    known = new Set(left.map(({ group }) => group));
    for (const group of known) signalProcess(-group, 'SIGKILL');
    await sleep(clock, pauseMs);
  }
}
