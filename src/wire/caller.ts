import type { Caller } from '../ports/allocator.ts';
import { LONGEST_TIMER_MS } from '../ports/clock.ts';

/** An HTTP/1.1 response or an HTTP/2 stream: it closes when the caller hangs up, or once it is answered. */
interface Channel {
  readonly destroyed: boolean;
  readonly closed: boolean;
  once(event: 'close', listener: () => void): unknown;
}

class WaitingCaller implements Caller {
  readonly #channel: Channel;
  readonly #deadlineMs: number;
  #signal: AbortSignal | undefined;

  constructor(channel: Channel, timeoutMs: number) {
    this.#channel = channel;
    this.#deadlineMs = performance.now() + timeoutMs;
  }

  hasLeft(): boolean {
    return this.#channel.destroyed || this.#channel.closed || this.#signal?.aborted || this.remainingMs() === 0;
  }

  remainingMs(): number {
    return Math.max(0, this.#deadlineMs - performance.now());
  }

  get signal(): AbortSignal {
    this.#signal ??= this.hasLeft() ? AbortSignal.abort() : this.#signalLeaving();
    return this.#signal;
  }

  #signalLeaving(): AbortSignal {
    const controller = new AbortController();
    const remainingMs = this.remainingMs();
    const timer = remainingMs < LONGEST_TIMER_MS ? setTimeout(() => controller.abort(), remainingMs) : undefined;
    this.#channel.once('close', () => {
      clearTimeout(timer);
      controller.abort();
    });
    return controller.signal;
  }
}

/** Whoever waits for this reply, for at most `timeoutMs` from now. Takes a response of either HTTP, or a stream. */
export const callerOf = (reply: Channel | { readonly stream: Channel }, timeoutMs = Infinity): Caller =>
  new WaitingCaller('stream' in reply ? reply.stream : reply, timeoutMs);
