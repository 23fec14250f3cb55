import { chmodSync, closeSync, constants, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { outputOf } from '../process-table.ts';

export interface OutputPipe {
  /** What a process gets as its standard output and error. */
  readonly fd: number;
  /** Resolves when every process has closed its end, and all that they wrote has been passed on. */
  drain(): Promise<void>;
}

/**
 * A real pipe into a log. Node's own "pipes" are sockets, on which a game cannot open /dev/stdout, as Unity's
 * `-logFile /dev/stdout` does.
 */
export async function openOutputPipe(folder: string, log: Writable): Promise<OutputPipe> {
  const path = join(folder, 'pipe');
  await outputOf('mkfifo', path);
  // A game under another user must be able to reopen it. Once it has no name, only its holders can reach it.
  chmodSync(path, 0o622);
  const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const fd = openSync(path, constants.O_WRONLY);
  rmSync(path);

  const closed = new Promise((resolve) => reader.once('close', resolve).once('error', resolve));
  reader.pipe(log, { end: false });
  return {
    fd,
    async drain() {
      closeSync(fd);
      await closed;
    },
  };
}
