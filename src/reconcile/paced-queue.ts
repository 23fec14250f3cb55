import { type QueueSetup, WorkQueue } from './queue.ts';

/** Long enough for the changes of one moment to share a write. */
const GATHER_MS = 25;
const PAUSE_MS = 400;
const PAUSE_PER_BUSY_KEY_MS = 20;
const LONGEST_PAUSE_MS = 3000;

/**
 * A queue for writes that only report. A quiet key is written almost at once; after a write it rests, and the more
 * keys are busy, the longer. `report` resolves with whether it wrote.
 */
export class PacedQueue {
  readonly #queue: WorkQueue;
  /** The keys at rest, and whether each has been added again since. */
  readonly #resting = new Map<string, boolean>();

  constructor(setup: QueueSetup, report: (key: string) => Promise<boolean>) {
    const alarms = new WorkQueue({ ...setup, concurrency: Infinity, observeQueue: undefined }, async (key) => {
      if (this.#resting.get(key)) this.#queue.add(key);
      this.#resting.delete(key);
    });
    this.#queue = new WorkQueue(setup, async (key) => {
      if (this.#resting.has(key)) this.#resting.set(key, true);
      else if (await report(key)) {
        this.#resting.set(key, false);
        alarms.addAfter(key, Math.min(PAUSE_MS + PAUSE_PER_BUSY_KEY_MS * this.#resting.size, LONGEST_PAUSE_MS));
      }
    });
  }

  add(key: string): void {
    if (this.#resting.has(key)) this.#resting.set(key, true);
    else this.#queue.addAfter(key, GATHER_MS);
  }

  settled(): Promise<void> {
    return this.#queue.settled();
  }
}
