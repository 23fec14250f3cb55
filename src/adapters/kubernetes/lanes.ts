import { Fifo } from '../../reconcile/fifo.ts';

export type Lane = 'urgent' | 'background';

/** Enough to keep an API server busy. More would only wait there, each on a connection of its own. */
export const URGENT_LIMIT = 64;
export const BACKGROUND_LIMIT = 16;
/** Never zero: background writes replace the servers that allocations take. */
export const YIELDING_LIMIT = 2;
/** Bridges the gap between one allocation's answer and the next request. */
const YIELD_MS = 20;
/**
 * Where writes are slow for distance and not for CPU, a mere trickle of allocations always has one in flight, and
 * yielding for ever would drain the fleets. After this long, a backlog may use the room that allocations leave.
 */
export const LONGEST_YIELD_MS = 2000;

class Line {
  readonly waiting = new Fifo<() => void>();
  inFlight = 0;
  backedUpSinceMs = 0;

  admitUpTo(limit: number): void {
    for (; this.waiting.size > 0 && this.inFlight < limit; this.inFlight++) this.waiting.shift()?.();
  }
}

/** Bounds the writes in flight, so that the API server's CPU goes first to those that a player waits for. */
export class Lanes {
  readonly #lines = { urgent: new Line(), background: new Line() };
  #yieldUntilMs = 0;

  async run<T>(lane: Lane, work: () => Promise<T>): Promise<T> {
    const line = this.#lines[lane];
    await new Promise<void>((admit) => {
      if (line.waiting.size === 0) line.backedUpSinceMs = performance.now();
      line.waiting.push(admit);
      this.#admit();
    });
    try {
      return await work();
    } finally {
      line.inFlight--;
      if (lane === 'urgent') this.#yieldUntilMs = performance.now() + YIELD_MS;
      this.#admit();
    }
  }

  #admit(): void {
    const { urgent, background } = this.#lines;
    urgent.admitUpTo(URGENT_LIMIT);
    const nowMs = performance.now();
    const isContested = urgent.inFlight > 0 || nowMs < this.#yieldUntilMs;
    const isYielding = isContested && nowMs - background.backedUpSinceMs < LONGEST_YIELD_MS;
    background.admitUpTo(Math.max(YIELDING_LIMIT, isYielding ? 0 : BACKGROUND_LIMIT - urgent.inFlight));
  }
}
