import type { AllocationOutcome, AllocationRequest } from '../domain/allocation/request.ts';
import { hasReason } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { MAX_WAITING } from '../domain/overload.ts';
import type { Caller } from '../ports/allocator.ts';
import type { Clock } from '../ports/clock.ts';
import type { Demand } from '../ports/demand.ts';
import type { Candidates } from './candidates.ts';
import { lineKeyOf, type Waiter, WaitingLines } from './waiting-lines.ts';

type Attempt = () => Promise<AllocationOutcome>;
type Listener = Parameters<Demand['onChange']>[0];

/** Time for the refusal to reach the caller before its deadline does. */
export const DEADLINE_MARGIN_MS = 100;

/** Holds requests that match nothing yet, and serves the longest waiting one the moment a server fits. */
export class WaitingRoom implements Demand {
  readonly #candidates: Candidates;
  readonly #clock: Clock;
  readonly #lines = new Map<string, WaitingLines>();
  readonly #listeners = new Set<Listener>();
  #size = 0;
  #arrivals = 0;

  constructor(candidates: Candidates, clock: Clock) {
    this.#candidates = candidates;
    this.#clock = clock;
    candidates.onChange((server) => {
      // Before any new request can arrive, but not in the middle of the change.
      if (this.#size > 0) queueMicrotask(() => this.#offer(server));
    });
  }

  get size(): number {
    return this.#size;
  }

  linesIn(namespace: string): string[] {
    return [...(this.#lines.get(namespace)?.byKey.keys() ?? [])];
  }

  lineOf(namespace: string, key: string) {
    const line = this.#lines.get(namespace)?.byKey.get(key);
    return line && { request: line.request, count: line.waiters.size - line.busy.size };
  }

  onChange(listener: Listener, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** Makes the attempt, and again whenever a server fits while the request may wait. It must pick before it returns. */
  async serve(request: AllocationRequest, caller: Caller, attempt: Attempt): Promise<AllocationOutcome> {
    const outcome = await attempt();
    if (request.dryRun) return outcome;
    // One that a later selector served still wanted what its first one names.
    if (outcome.is === 'UnAllocated' || request.selectors.length > 1) this.#tell(request);
    if (outcome.is !== 'UnAllocated') return outcome;
    const waitMs = Math.min(request.waitMs ?? 0, caller.remainingMs() - DEADLINE_MARGIN_MS);
    if (waitMs <= 0) return outcome;
    if (this.#size >= MAX_WAITING)
      return { ...outcome, why: `${outcome.why}. ${MAX_WAITING} requests are waiting already` };
    return this.#wait(request, caller, waitMs, attempt);
  }

  #wait(request: AllocationRequest, caller: Caller, waitMs: number, attempt: Attempt): Promise<AllocationOutcome> {
    return new Promise((resolve, reject) => {
      let isDue = false;
      const waiter: Waiter = {
        arrival: this.#arrivals++,
        serve: async () => {
          const isLastTry = isDue;
          busy.add(waiter);
          this.#tell(request, key);
          try {
            const outcome = await attempt();
            if (outcome.is !== 'Allocated' && !isLastTry) return rest();
            resolve(outcome);
          } catch (error) {
            // A store that cannot be followed just now may be back in time.
            if (hasReason(error, 'ServiceUnavailable') && !isLastTry && !this.#candidates.pick(request)) return rest();
            reject(error);
          }
          cancelTimer();
          stopListening();
          leave();
        },
      };
      const rest = () => {
        busy.delete(waiter);
        this.#tell(request, key);
        if (isDue || caller.hasLeft() || this.#candidates.pick(request)) waiter.serve();
      };
      const end = () => {
        isDue = true;
        if (!busy.has(waiter)) waiter.serve();
      };
      const { busy, key, leave } = this.#join(request, waiter);
      const cancelTimer = this.#clock.after(waitMs, end);
      const stopListening = caller.onLeave(end);
      rest();
    });
  }

  #join(request: AllocationRequest, waiter: Waiter) {
    const lines = this.#lines.get(request.namespace) ?? new WaitingLines();
    const line = lines.join(request, waiter);
    this.#lines.set(request.namespace, lines);
    this.#size++;
    const leave = () => {
      this.#size--;
      lines.leave(line, waiter);
      if (lines.isEmpty) this.#lines.delete(request.namespace);
      this.#tell(request, line.key);
    };
    return { busy: line.busy, key: line.key, leave };
  }

  #tell(request: AllocationRequest, key = lineKeyOf(request)): void {
    for (const listener of this.#listeners) listener(request, key);
  }

  #offer({ metadata }: GameServer): void {
    const nextInLine = () => this.#firstFor(this.#candidates.get(metadata));
    for (let next = nextInLine(); next; next = nextInLine()) next.serve();
  }

  #firstFor(server: GameServer | undefined): Waiter | undefined {
    if (server?.status.state !== 'Ready' && server?.status.state !== 'Allocated') return undefined;
    return this.#lines.get(server.metadata.namespace ?? '')?.firstFor(server);
  }
}
