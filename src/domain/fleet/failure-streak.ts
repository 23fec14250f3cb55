import { backoffMs } from '../helpers/backoff.ts';

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;

/** How a set's servers have been failing since one was last Ready. It paces the set, so that a bad build cannot spin. */
export class FailureStreak {
  /** Why the latest one failed. Absent while the build works. */
  why: string | undefined;
  #rounds = 0;
  #isRoundCounted = false;
  #resumeAtMs = 0;

  /** Servers that were started together fail as one round. */
  noteFailure(why: string, monotonicMs: number): void {
    this.why = why;
    if (this.#isRoundCounted) return;
    this.#isRoundCounted = true;
    // One failure may be chance, so the first is made up for at once.
    if (++this.#rounds > 1) {
      this.#resumeAtMs = monotonicMs + backoffMs(this.#rounds - 1, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    }
  }

  noteStarted(): void {
    this.#isRoundCounted = false;
  }

  noteReady(): void {
    this.why = undefined;
    this.#rounds = 0;
    this.#resumeAtMs = 0;
  }

  pauseMs(monotonicMs: number): number {
    return Math.max(0, this.#resumeAtMs - monotonicMs);
  }
}
