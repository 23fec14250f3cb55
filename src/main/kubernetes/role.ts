import { once } from 'node:events';
import { createLog } from '../../adapters/log.ts';
import { VERSION } from '../../domain/version.ts';
import { type Clock, systemClock } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { tuneV8 } from '../tuning.ts';

/** The chart passes each role its settings as JSON, made from values that its schema has checked. */
interface CommonSettings {
  /** Where Regatta itself runs. */
  readonly namespace: string;
  readonly logLevel: string;
}

export interface RoleContext<Settings> {
  readonly settings: CommonSettings & Settings;
  readonly clock: Clock;
  readonly log: Log;
  /** Aborts when the Pod is asked to stop. */
  readonly stopping: AbortSignal;
}

export const whenAborted = async (signal: AbortSignal): Promise<void> => {
  if (!signal.aborted) await once(signal, 'abort');
};

/** For what must go on while the Pod drains, and ends only with the process. */
export const UNTIL_EXIT = new AbortController().signal;

/** Runs a role to its end, and gives the exit code. */
export async function runRole<Settings>(name: string, run: (context: RoleContext<Settings>) => Promise<void>) {
  const { REGATTA_SETTINGS } = process.env;
  if (!REGATTA_SETTINGS) throw new Error('REGATTA_SETTINGS is not set; the Helm chart sets it');
  const settings: CommonSettings & Settings = JSON.parse(REGATTA_SETTINGS);
  tuneV8(30);
  const log = createLog(name, settings.logLevel);
  const stop = new AbortController();
  process.on('SIGTERM', () => stop.abort()).on('SIGINT', () => stop.abort());
  log.info({ version: VERSION }, 'starting');
  try {
    await run({ settings, clock: systemClock, log, stopping: stop.signal });
    log.info({}, 'stopped');
    return 0;
  } catch (err) {
    log.error({ err }, 'cannot go on');
    return 1;
  }
}
