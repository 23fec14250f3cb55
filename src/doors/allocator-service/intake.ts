import { Overload } from '../../domain/errors.ts';
import type { Clock } from '../../ports/clock.ts';
import { Fifo } from '../../reconcile/fifo.ts';

export const MOST_PLACES = 2048;
/** Enough to keep any store busy. */
export const FEWEST_PLACES = 256;
/** The time in a place that the number of places aims at, and how often that number is set anew. */
export const PERIOD_MS = 500;
export const REFUSALS_PER_TURN = 64;
export const MAX_IN_LINE = 16_384;

// Made once: a stack trace would cost more than the rest of a refusal.
const OVERLOAD = new Overload('more allocations are under way than can be served in time; try again');

interface InLine {
  resolve(): void;
  reject(refusal: Overload): void;
}

/**
 * Bounds the allocations that a door has under way. A burst may take `MOST_PLACES`. But once most are served late,
 * there are only as many places as are served in `PERIOD_MS`, until nobody is turned away any more.
 *
 * A refusal costs a third as much CPU as an allocation, so a flood of them would crowd out the work. They go a few in
 * each turn of the event loop, which delays them only if it is busy. One who is still in line gets a place that frees.
 */
export class Intake {
  readonly #clock: Clock;
  readonly #line = new Fifo<InLine>();
  #isRefusing = false;
  #taken = 0;
  #places = MOST_PLACES;
  #period = { endMs: 0, served: 0, late: 0, hasRefused: false };

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Takes a place until `leave`. Returns nothing if one is free; else a promise of one, which rejects with `Overload`. */
  enter(): Promise<void> | undefined {
    if (this.#taken >= FEWEST_PLACES) this.#periodAt(this.#clock.monotonicMs());
    if (this.#taken < this.#places && this.#line.size === 0) return void this.#taken++;
    if (this.#line.size >= MAX_IN_LINE) this.#refuseFirst();
    if (!this.#isRefusing) this.#refuseSoon();
    return new Promise((resolve, reject) => this.#line.push({ resolve, reject }));
  }

  /** Only those that got a server are timed: the others need no write, so they are quick however long the queue is. */
  leave(servedSinceMs?: number): void {
    if (servedSinceMs !== undefined) {
      const nowMs = this.#clock.monotonicMs();
      const period = this.#periodAt(nowMs);
      period.served++;
      if (nowMs - servedSinceMs > PERIOD_MS) period.late++;
    }
    for (this.#taken--; this.#taken < this.#places && this.#line.size > 0; this.#taken++) this.#line.shift()?.resolve();
  }

  #refuseSoon(): void {
    this.#isRefusing = true;
    this.#clock.soon(() => {
      for (let left = Math.min(this.#line.size, REFUSALS_PER_TURN); left > 0; left--) this.#refuseFirst();
      if (this.#line.size > 0) this.#refuseSoon();
      else this.#isRefusing = false;
    });
  }

  #refuseFirst(): void {
    this.#period.hasRefused = true;
    this.#line.shift()?.reject(OVERLOAD);
  }

  #periodAt(nowMs: number) {
    const { endMs, served, late, hasRefused } = this.#period;
    if (nowMs < endMs) return this.#period;
    const wasBehind = 2 * late > served || (hasRefused && this.#places < MOST_PLACES);
    const isBehind = wasBehind && nowMs < endMs + PERIOD_MS;
    this.#places = isBehind ? Math.min(Math.max(served, FEWEST_PLACES), MOST_PLACES) : MOST_PLACES;
    this.#period = { endMs: nowMs + PERIOD_MS, served: 0, late: 0, hasRefused: false };
    return this.#period;
  }
}
