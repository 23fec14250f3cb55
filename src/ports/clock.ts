export type Cancel = () => void;

export interface Clock {
  /** Wall time, for what is stored or shown. It can jump. */
  nowMs(): number;
  /** For measuring intervals. It never jumps. */
  monotonicMs(): number;
  after(delayMs: number, action: () => void): Cancel;
  /** Runs the action once waiting I/O has had its turn. */
  soon(action: () => void): void;
}

export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  soon: (action) => void setImmediate(action),
  after(delayMs, action) {
    let timer: NodeJS.Timeout;
    // Node fires a longer timer at once, so a long wait is made of several.
    const wait = (leftMs: number) => {
      timer =
        leftMs > LONGEST_TIMER_MS
          ? setTimeout(wait, LONGEST_TIMER_MS, leftMs - LONGEST_TIMER_MS)
          : setTimeout(action, leftMs);
    };
    wait(delayMs);
    return () => clearTimeout(timer);
  },
};

/** Resolves after the delay, or early if the signal aborts. */
export const sleep = (clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> =>
  new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = () => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(delayMs, wake);
    signal?.addEventListener('abort', wake);
  });
