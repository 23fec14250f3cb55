import { pino, stdTimeFunctions } from 'pino';
import type { Log } from '../ports/log.ts';

const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

// A log on a full disk, or one that nobody reads, loses lines: it must not end or hold up the process.
process.stderr.on('error', () => {});

function write(line: string): void {
  if (process.stderr.writableLength < MAX_UNREAD_BYTES) process.stderr.write(line);
}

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
    { write },
  );
}
