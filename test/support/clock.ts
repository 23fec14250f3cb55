const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Time that passes only when a test says so. */
export class FakeClock {
  #elapsedMs = 0;
  #timers = new Set();
  #soon = [];
  epochMs = Date.UTC(2030, 0, 1);

  nowMs = () => this.epochMs + this.#elapsedMs;
  monotonicMs = () => this.#elapsedMs;

  after = (delayMs, action) => {
    const timer = { dueMs: this.#elapsedMs + Math.max(delayMs, 0), action };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  soon = (action) => {
    this.#soon.push(action);
    setImmediate(() => this.#soon.shift()());
  };

  /** Runs all that falls due, in order, and lets the work that each starts come to rest. */
  async advance(durationMs = 0) {
    const endMs = this.#elapsedMs + durationMs;
    for (;;) {
      do await settle();
      while (this.#soon.length > 0);
      let next;
      for (const timer of this.#timers) if (timer.dueMs <= endMs && !(next?.dueMs <= timer.dueMs)) next = timer;
      if (!next) break;
      this.#timers.delete(next);
      this.#elapsedMs = next.dueMs;
      next.action();
    }
    this.#elapsedMs = endMs;
  }
}
