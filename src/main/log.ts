import { destination, pino, stdTimeFunctions } from 'pino';
import type { Log } from '../ports/log.ts';

/** Writes JSON lines with `time`, `severity`, `message` and `source` to standard error. */
export function createLog(source: string, level: string): Log {
  return pino(
    {
      level,
      base: { source },
      messageKey: 'message',
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ severity: label === 'warn' ? 'warning' : label }) },
    },
    // Synchronous, so that the last lines before an exit are not lost.
    destination({ dest: 2, sync: true }),
  );
}
