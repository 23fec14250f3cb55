import type { MessagePort } from 'node:worker_threads';
import { messageOf, type Reason, RegattaError } from '../../domain/errors.ts';
import { openDatabase } from './database.ts';
import type { Row } from './journal.ts';

export type Command =
  { readonly do: 'commit'; readonly rows: readonly Row[]; readonly version: number } | { readonly do: 'close' };

export type Report =
  | { readonly is: 'page'; readonly objectsJson: string }
  | { readonly is: 'done'; readonly version?: number }
  | { readonly is: 'failed'; readonly reason: Reason; readonly message: string };

/** The worker's side. Opening the file and each command end with one `done` or `failed`. */
export function serveDatabase(file: string, port: MessagePort): void {
  const report = (message: Report) => port.postMessage(message);
  const attempt = (action: () => number | undefined) => {
    try {
      report({ is: 'done', version: action() });
    } catch (error) {
      const reason = error instanceof RegattaError ? error.reason : 'OutcomeUnknown';
      report({ is: 'failed', reason, message: messageOf(error) });
    }
  };
  // A worker that ended by itself would close a refused database, and closing writes to it. Its parent ends it.
  port.ref();
  attempt(() => {
    const database = openDatabase(file, (objectsJson) => report({ is: 'page', objectsJson }));
    port.on('message', (command: Command) => {
      if (command.do === 'close') return attempt(() => void database.close());
      attempt(() => void database.commit(command.rows, command.version));
      database.tidy();
    });
    return database.version;
  });
}
