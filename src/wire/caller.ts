import type { Caller } from '../ports/allocator.ts';
import { type Cancel, LONGEST_TIMER_MS } from '../ports/clock.ts';

/** An HTTP/1.1 response or an HTTP/2 stream: it closes when the caller hangs up, or once it is answered. */
interface Channel {
  readonly destroyed: boolean;
  readonly closed: boolean;
  on(event: 'close', listener: () => void): unknown;
  off(event: 'close', listener: () => void): unknown;
}

class WaitingCaller implements Caller {
  readonly #channel: Channel;
  readonly #deadlineMs: number;
  #signal: AbortSignal | undefined;
  #isGone = false;

  constructor(channel: Channel, timeoutMs: number) {
    this.#channel = channel;
    this.#deadlineMs = performance.now() + timeoutMs;
  }

  hasLeft(): boolean {
    return this.#channel.destroyed || this.#channel.closed || this.#isGone || this.remainingMs() === 0;
  }

  remainingMs(): number {
    return Math.max(0, this.#deadlineMs - performance.now());
  }

  onLeave(listener: () => void): Cancel {
    const cancel = () => {
      clearTimeout(timer);
      this.#channel.off('close', leave);
    };
    const leave = () => {
      cancel();
      // A timer can fire a little early.
      this.#isGone = true;
      listener();
    };
    const remainingMs = this.remainingMs();
    const timer = remainingMs < LONGEST_TIMER_MS ? setTimeout(leave, remainingMs) : undefined;
    this.#channel.on('close', leave);
    return cancel;
  }

  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    if (this.hasLeft()) controller.abort();
    else this.onLeave(() => controller.abort());
    this.#signal = controller.signal;
    return this.#signal;
  }
}

/** Whoever waits for this reply, for at most `timeoutMs` from now. Takes a response of either HTTP, or a stream. */
export const callerOf = (reply: Channel | { readonly stream: Channel }, timeoutMs = Infinity): Caller =>
  new WaitingCaller('stream' in reply ? reply.stream : reply, timeoutMs);
