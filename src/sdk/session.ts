import { randomUUID } from 'node:crypto';
import { hasReason, messageOf, type Reason } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { backoffMs } from '../domain/helpers/backoff.ts';
import { mergePatchBetween } from '../domain/objects/merge-patch.ts';
import { withMarks } from '../domain/objects/meta.ts';
import { applyChanges, type Changes, partsOf } from '../domain/sdk/changes.ts';
import { checkGrowth } from '../domain/sdk/mark-calls.ts';
import {
  observe,
  type Pending,
  type Unstored,
  unstoredOf,
  viewOf,
  WRITE_ID_ANNOTATION,
  withChanges,
  withSentReturned,
} from '../domain/sdk/pending.ts';
import { reservationEndMsOf, type Setting } from '../domain/sdk/state-request.ts';
import type { Cancel, Clock } from '../ports/clock.ts';
import type { Events, Notice } from '../ports/events.ts';
import type { Log } from '../ports/log.ts';
import { stateNoticesOf, tallyNoticesOf, warning } from './notices.ts';
import type { ServerSource } from './source.ts';

const FLUSH_MS = 2000;
const FIRST_RETRY_MS = 25;
const LONGEST_RETRY_MS = 2000;
/** An Event for each change to a busy counter would double the writes that it costs. */
const TALLY_EVENT_INTERVAL_MS = 60_000;

/** The same write would be refused again. */
const REFUSALS: Reason[] = ['Invalid', 'BadRequest', 'RequestEntityTooLarge'];
/** Nothing was written, but a later try may work. */
const SETBACKS: Reason[] = ['ServiceUnavailable', 'TooManyRequests', 'Unauthorized', 'Forbidden', 'NotFound'];

export interface SessionOptions {
  readonly source: ServerSource;
  readonly setting: Setting;
  /** The least time between writes, unless the state changes. */
  readonly writeIntervalMs: number;
  readonly events: Events;
  readonly clock: Clock;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly random?: () => number;
}

/** A game's hold on its GameServer: takes changes at once, and writes each exactly once, one write at a time. */
export class Session {
  readonly #options: SessionOptions;
  readonly #watchers = new Set<(server: GameServer) => void>();
  readonly #flushes = new Set<() => void>();
  readonly #toldAtMs = new Map<string, number>();
  #pending: Pending;
  #isWriting = false;
  #isGone = false;
  /** After a refusal, each kind of change is written alone, so that only the one at fault is lost. */
  #partsToSift: (keyof Changes)[] = [];
  #failures = 0;
  #retryAtMs = -Infinity;
  #quietUntilMs = -Infinity;
  #cancelTimer: Cancel | undefined;
  #reservation = { endMs: Infinity, dueAtMs: Infinity };

  constructor(options: SessionOptions) {
    this.#options = options;
    this.#pending = { stored: options.source.current, waiting: {} };
    options.source.onChange((server) => this.#observe(server));
    options.signal.addEventListener('abort', () => this.#schedule());
    this.#schedule();
  }

  get stored(): GameServer {
    return this.#pending.stored;
  }

  /** With the changes that are still to be written. */
  get view(): GameServer {
    return viewOf(this.#pending);
  }

  /** Throws if the server would grow too large. */
  submit(changes: Changes): void {
    const next = withChanges(this.#pending, changes, this.#options.setting);
    if (!changes.state && !changes.counters) checkGrowth(this.view, viewOf(next));
    this.#pending = next;
    this.#schedule();
  }

  /** Gives the stored server now, and again after each change. */
  watch(watcher: (server: GameServer) => void): Cancel {
    this.#watchers.add(watcher);
    watcher(this.stored);
    return () => this.#watchers.delete(watcher);
  }

  /** Writes what is pending without the usual pause. Resolves once that is done, or the time is up. */
  flush(withinMs = FLUSH_MS): Promise<Unstored> {
    return new Promise((resolve) => {
      const finish = () => {
        cancel();
        this.#flushes.delete(finish);
        resolve(unstoredOf(this.#pending));
      };
      const cancel = this.#options.clock.after(withinMs, finish);
      this.#flushes.add(finish);
      this.#retryAtMs = -Infinity;
      this.#schedule();
    });
  }

  #observe(server: GameServer | undefined): void {
    if (server) {
      const { setting } = this.#options;
      const before = this.stored;
      const { pending, landed, cancelled } = observe(this.#pending, server, setting);
      this.#pending = pending;
      if (landed) this.#tellOfWrite(landed, before);
      if (cancelled) {
        const why = 'the server was allocated after the game asked for it, or before the game could know';
        this.#tell(warning('StateChangeCancelled', `The change to ${cancelled} was cancelled: ${why}`));
      }
      for (const watcher of this.#watchers) watcher(server);
    } else {
      this.#isGone = true;
    }
    this.#schedule();
  }

  #tellOfWrite(changes: Changes, before: GameServer): void {
    const after = applyChanges(before, changes, this.#options.setting);
    for (const notice of stateNoticesOf(changes, before, after)) this.#tell(notice);
    const nowMs = this.#options.clock.monotonicMs();
    for (const notice of tallyNoticesOf(changes, before, after)) {
      if (nowMs - (this.#toldAtMs.get(notice.reason) ?? -Infinity) < TALLY_EVENT_INTERVAL_MS) continue;
      this.#toldAtMs.set(notice.reason, nowMs);
      this.#tell(notice);
    }
  }

  #tell(notice: Notice): void {
    this.#options.events.record(this.stored, notice);
    this.#options.log[notice.type === 'Warning' ? 'warn' : 'debug']({ reason: notice.reason }, notice.message);
  }

  /** Starts the next write, or sets the one timer for when there will be something to do. */
  #schedule(): void {
    const { clock, setting, signal } = this.#options;
    this.#cancelTimer?.();
    const isOver = this.#isGone || signal.aborted;
    if (this.#isWriting && !isOver) return;

    const reservedForMs = isOver ? Infinity : this.#reservedForMs();
    if (reservedForMs <= 0 && !this.#pending.sent && !this.#pending.waiting.state) {
      this.#pending = withChanges(this.#pending, { state: { to: 'Ready' } }, setting);
    }
    const { sent, waiting } = this.#pending;
    const hasWork = !isOver && (sent !== undefined || partsOf(waiting).length > 0);
    if (!hasWork) for (const finish of this.#flushes) finish();
    const isUrgent = sent || waiting.state || this.#partsToSift.length > 0 || this.#flushes.size > 0;
    const writeAtMs = Math.max(this.#retryAtMs, isUrgent ? -Infinity : this.#quietUntilMs);
    const writeInMs = hasWork ? writeAtMs - clock.monotonicMs() : Infinity;
    if (writeInMs <= 0) return void this.#write();
    const waitMs = Math.min(writeInMs, reservedForMs > 0 ? reservedForMs : Infinity);
    if (waitMs < Infinity) this.#cancelTimer = clock.after(waitMs, () => this.#schedule());
  }

  /**
   * Read from the stored server each time, so that it outlasts a restart and cannot outlast the reservation. Each date
   * is compared with the wall clock only once, since that can jump.
   */
  #reservedForMs(): number {
    const { clock } = this.#options;
    const endMs = reservationEndMsOf(this.stored);
    if (endMs !== this.#reservation.endMs) {
      this.#reservation = { endMs, dueAtMs: endMs - clock.nowMs() + clock.monotonicMs() };
    }
    return this.#reservation.dueAtMs - clock.monotonicMs();
  }

  async #write(): Promise<void> {
    this.#isWriting = true;
    try {
      // Any new version settles a write that got no answer, so make one. Sending that write again could store a
      // state that the game has since taken back.
      await (this.#pending.sent ? this.#patch(this.stored, randomUUID()) : this.#writeWaiting());
    } catch (error) {
      await this.#recover(error);
    }
    this.#isWriting = false;
    this.#schedule();
  }

  async #writeWaiting(): Promise<void> {
    const { clock, setting, writeIntervalMs } = this.#options;
    const { stored, waiting } = this.#pending;
    const part = this.#partsToSift.shift();
    const changes: Changes = part ? { [part]: waiting[part] } : waiting;
    this.#pending = { stored, waiting: part ? { ...waiting, [part]: undefined } : {} };
    const next = applyChanges(stored, changes, setting);
    if (!mergePatchBetween(stored, next)) return;

    const sent = { id: randomUUID(), changes };
    this.#pending = { ...this.#pending, sent };
    const startedMs = clock.monotonicMs();
    try {
      await this.#patch(next, sent.id);
      this.#failures = 0;
      if (partsOf(changes).some((kind) => kind !== 'state')) this.#quietUntilMs = startedMs + writeIntervalMs;
    } catch (error) {
      // After any other failure, the next version says what became of the write.
      if (this.#pending.sent === sent && hasReason(error, ...REFUSALS, ...SETBACKS)) this.#takeBack(changes, error);
      throw error;
    }
  }

  #patch(next: GameServer, id: string): Promise<void> {
    const stamped = withMarks(next, { annotations: { [WRITE_ID_ANNOTATION]: id } });
    const patch = mergePatchBetween(this.stored, stamped);
    const { resourceVersion } = this.stored.metadata;
    return this.#options.source.patch({ ...patch, metadata: { ...(patch?.metadata as object), resourceVersion } });
  }

  #takeBack(changes: Changes, error: unknown): void {
    const parts = partsOf(changes);
    const isRefused = hasReason(error, ...REFUSALS);
    if (isRefused && parts.length === 1) {
      this.#pending = { ...this.#pending, sent: undefined };
      this.#tell(warning('WriteRefused', `The game's change to its ${parts[0]} was refused: ${messageOf(error)}`));
    } else {
      if (isRefused) this.#partsToSift = parts;
      this.#pending = withSentReturned(this.#pending, this.#options.setting);
    }
  }

  async #recover(error: unknown): Promise<void> {
    const { source, clock, log, random = Math.random } = this.#options;
    const isConflict = hasReason(error, 'Conflict');
    const failures = ++this.#failures;
    // An outage is worth a line as it begins, and ever fewer as it goes on.
    if (!isConflict && Number.isInteger(Math.log2(failures))) {
      log.warn({ err: error, failures }, 'Could not write to the GameServer; trying again');
    }
    if (this.#pending.sent) await source.refresh().catch((err) => log.debug({ err }, 'Could not read the GameServer'));
    // A conflict means only that someone else wrote first, and a busy server has many.
    const pauseMs =
      isConflict && !this.#pending.sent
        ? Math.min(failures - 1, FIRST_RETRY_MS)
        : backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    this.#retryAtMs = clock.monotonicMs() + pauseMs * (0.5 + random() / 2);
  }
}
