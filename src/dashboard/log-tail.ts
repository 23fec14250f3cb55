import { hasReason, messageOf } from '../domain/errors.ts';
import type { Connection } from '../manage/connection.ts';
import { openLog } from '../manage/logs.ts';
import { sleep, systemClock } from '../ports/clock.ts';
import { LogScreen } from './log-screen.ts';
import { endOf, LOG_LINES, type LogLine, type PanelFrame } from './protocol.ts';

const RETRY_MS = 3000;

/** What a game has written since the page was last told. However fast it writes, only the end is held. */
export class LogTail {
  note = '';
  #unsent: PanelFrame['log'] = { lines: [], isFresh: true };
  readonly #open = new AbortController();

  constructor(
    connection: Connection,
    { namespace, name }: { namespace: string; name: string },
    mayWriteMore: () => boolean,
  ) {
    void this.#follow({ ...connection, namespace }, name, mayWriteMore);
  }

  take(): PanelFrame['log'] {
    const unsent = this.#unsent;
    this.#unsent = undefined;
    return unsent;
  }

  close(): void {
    this.#open.abort();
  }

  /** A game may not have started yet, or may start again, so it asks again for as long as more may come. */
  async #follow(connection: Connection, name: string, mayWriteMore: () => boolean): Promise<void> {
    const { signal } = this.#open;
    while (!signal.aborted) {
      const isLastTry = !mayWriteMore();
      const screen = new LogScreen();
      try {
        const output = await openLog(connection, name, { follow: true, tail: LOG_LINES, signal });
        this.note = '';
        let isFresh = true;
        for await (const bytes of output) {
          this.#add(await screen.write(bytes), isFresh);
          isFresh = false;
        }
        this.note = 'The log has ended.';
      } catch (error) {
        const isMissing = hasReason(error, 'NotFound') && isLastTry;
        this.note = isMissing ? 'No output was kept.' : `The log cannot be read: ${messageOf(error)}`;
      }
      screen.close();
      if (isLastTry) return;
      await sleep(systemClock, RETRY_MS, signal);
    }
  }

  #add(more: readonly LogLine[], isFresh: boolean): void {
    const before = isFresh ? undefined : this.#unsent;
    const all = [...(before?.lines.filter(({ number }) => number !== more[0]?.number) ?? []), ...more];
    const lines = endOf(all);
    this.#unsent = { lines, isFresh: isFresh || Boolean(before?.isFresh) };
  }
}
