import { hasReason, messageOf } from '../domain/errors.ts';
import type { Connection } from '../manage/connection.ts';
import { openLog } from '../manage/logs.ts';
import { sleep, systemClock } from '../ports/clock.ts';
import { LOG_CHARACTERS, LOG_LINES, type ServerFrame } from './protocol.ts';

const RETRY_MS = 3000;

/** What a game has written since the page was last told. However fast it writes, only the end is held. */
export class LogTail {
  note = '';
  #unsent: ServerFrame['log'];

  take(): ServerFrame['log'] {
    const unsent = this.#unsent;
    this.#unsent = undefined;
    return unsent;
  }

  /** A game may not have started yet, or may start again, so it asks again for as long as more may come. */
  async follow(connection: Connection, name: string, mayWriteMore: () => boolean, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const isLastTry = !mayWriteMore();
      try {
        const output = await openLog(connection, name, { follow: true, tail: LOG_LINES, signal });
        this.note = '';
        let isFresh = true;
        for await (const text of output.setEncoding('utf8')) {
          this.#add(text, isFresh);
          isFresh = false;
        }
        this.note = 'The log has ended.';
      } catch (error) {
        const isMissing = hasReason(error, 'NotFound') && isLastTry;
        this.note = isMissing ? 'No output was kept.' : `The log cannot be read: ${messageOf(error)}`;
      }
      if (isLastTry) return;
      await sleep(systemClock, RETRY_MS, signal);
    }
  }

  #add(more: string, isFresh: boolean): void {
    const before = isFresh ? { text: '', isFresh } : (this.#unsent ?? { text: '', isFresh });
    this.#unsent = { text: (before.text + more).slice(-LOG_CHARACTERS), isFresh: before.isFresh };
  }
}
