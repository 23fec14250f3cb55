import { type Clock, sleep } from '../../ports/clock.ts';
import { type Marked, processTable, signalProcess } from './process-table.ts';

/**
 * Every process of a run inherits this variable, whose value is random and recorded before any of them exists. It finds
 * a child that left its group, and a game whose sidecar died before it could record the pid.
 */
export const RUN_VARIABLE = 'REGATTA_RUN_ID';

const LONGEST_PAUSE_MS = 2000;

let lastListing: Promise<unknown> = Promise.resolve();
let nextListing: Promise<Marked[]> | undefined;

/** Every process, as of now or later. Callers share listings, since many runs can end at once. */
export function listProcesses(): Promise<Marked[]> {
  if (!nextListing) {
    nextListing = Promise.allSettled([lastListing]).then(() => {
      nextListing = undefined;
      return processTable.list(RUN_VARIABLE);
    });
    lastListing = nextListing;
  }
  return nextListing;
}

/** Kills all that is left of a run, and resolves once it has gone. `groups` must be known to be the run's. */
export async function killLeftovers(runId: string, groups: readonly number[], clock: Clock): Promise<void> {
  let known = new Set(groups);
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    const left = (await listProcesses()).filter(({ group, mark }) => known.has(group) || mark === runId);
    if (left.length === 0) return;
    // A game leads its own session, and no process can join a group from outside its session: none is a stranger.
    known = new Set(left.map(({ group }) => group));
    for (const group of known) signalProcess(-group, 'SIGKILL');
    await sleep(clock, pauseMs);
  }
}
