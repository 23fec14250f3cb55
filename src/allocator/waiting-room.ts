import { matchesRequest } from '../domain/allocation/match.ts';
import type { AllocationOutcome, AllocationRequest } from '../domain/allocation/request.ts';
import { hasReason } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import type { Caller } from '../ports/allocator.ts';
import type { Clock } from '../ports/clock.ts';
import type { Demand } from '../ports/demand.ts';
import type { Candidates } from './candidates.ts';

interface Waiter {
  readonly arrival: number;
  /** It has picked a server, and keeps its place in case that fails. */
  isBusy: boolean;
  readonly serve: () => void;
}

/** The waiters that have the same selectors, in order of arrival. */
interface Line {
  readonly request: AllocationRequest;
  readonly waiters: Set<Waiter>;
}

const MAX_WAITERS = 10_000;
/** Time for the refusal to reach the caller before its deadline does. */
export const DEADLINE_MARGIN_MS = 100;

/** Holds requests that match nothing yet, and serves the longest waiting one the moment a server fits. */
export class WaitingRoom implements Demand {
  readonly #candidates: Candidates;
  readonly #clock: Clock;
  readonly #lines = new Map<string, Map<string, Line>>();
  readonly #listeners = new Set<(request: AllocationRequest) => void>();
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

  waiting(namespace: string) {
    const lines = [...(this.#lines.get(namespace)?.values() ?? [])];
    return lines.map(({ request, waiters }) => ({ request, count: waiters.size }));
  }

  onChange(listener: (request: AllocationRequest) => void, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** For a request that `attempt` has just refused. `attempt` must pick before it returns. */
  async wait(
    request: AllocationRequest,
    caller: Caller,
    why: string,
    attempt: () => Promise<AllocationOutcome>,
  ): Promise<AllocationOutcome> {
    const refusal = { is: 'UnAllocated', why } as const;
    if (request.dryRun) return refusal;
    this.#tell(request);
    const waitMs = Math.min(request.waitMs ?? 0, caller.remainingMs() - DEADLINE_MARGIN_MS);
    if (waitMs <= 0) return refusal;
    if (this.#size >= MAX_WAITERS) return { ...refusal, why: `${why}. ${MAX_WAITERS} requests are waiting already` };

    let leave = () => {};
    return new Promise<AllocationOutcome>((resolve, reject) => {
      let isDue = false;
      const rest = () => {
        waiter.isBusy = false;
        if (isDue || caller.hasLeft() || this.#candidates.pick(request)) waiter.serve();
      };
      const waiter: Waiter = {
        arrival: this.#arrivals++,
        isBusy: false,
        serve: () => {
          const isLastTry = isDue;
          waiter.isBusy = true;
          attempt().then(
            (outcome) => (outcome.is === 'Allocated' || isLastTry ? resolve(outcome) : rest()),
            (error: unknown) => {
              const isPassing = hasReason(error, 'ServiceUnavailable') && !isLastTry && !this.#candidates.pick(request);
              if (isPassing) rest();
              else reject(error);
            },
          );
        },
      };
      const end = () => {
        isDue = true;
        if (!waiter.isBusy) waiter.serve();
      };
      const cancelTimer = this.#clock.after(waitMs, end);
      caller.signal.addEventListener('abort', end);
      const leaveLine = this.#join(request, waiter);
      leave = () => {
        cancelTimer();
        caller.signal.removeEventListener('abort', end);
        leaveLine();
      };
      rest();
    }).finally(() => leave());
  }

  #join(request: AllocationRequest, waiter: Waiter): () => void {
    const key = JSON.stringify(request.selectors);
    const lines = this.#lines.get(request.namespace) ?? new Map<string, Line>();
    const line = lines.get(key) ?? { request, waiters: new Set() };
    this.#lines.set(request.namespace, lines.set(key, line));
    line.waiters.add(waiter);
    this.#size++;
    return () => {
      this.#size--;
      line.waiters.delete(waiter);
      if (line.waiters.size === 0) lines.delete(key);
      if (lines.size === 0) this.#lines.delete(request.namespace);
      this.#tell(request);
    };
  }

  #tell(request: AllocationRequest): void {
    for (const listener of this.#listeners) listener(request);
  }

  #offer({ metadata }: GameServer): void {
    for (
      let next = this.#firstFor(this.#candidates.get(metadata));
      next;
      next = this.#firstFor(this.#candidates.get(metadata))
    ) {
      next.serve();
    }
  }

  #firstFor(server: GameServer | undefined): Waiter | undefined {
    if (server?.status.state !== 'Ready' && server?.status.state !== 'Allocated') return undefined;
    let first: Waiter | undefined;
    for (const { request, waiters } of this.#lines.get(server.metadata.namespace ?? '')?.values() ?? []) {
      if (!matchesRequest(server, request)) continue;
      for (const waiter of waiters) {
        if (waiter.isBusy) continue;
        if (!first || waiter.arrival < first.arrival) first = waiter;
        break;
      }
    }
    return first;
  }
}
