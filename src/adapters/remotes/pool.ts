import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import type { Remote, RemoteAddress, Remotes } from '../../ports/remotes.ts';
import { GrpcRemote } from './remote.ts';

/** A remote that no request has used for this long is closed, and no longer probed. */
const SWEEP_EVERY_MS = 10 * 60_000;

export class RemotePool implements Remotes {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #remotes = new Map<string, { readonly remote: GrpcRemote; isUsed: boolean }>();

  constructor({ clock, log, signal }: { clock: Clock; log: Log; signal: AbortSignal }) {
    this.#clock = clock;
    this.#log = log;
    void this.#sweep(signal);
  }

  at(address: RemoteAddress): Remote {
    const key = [address.endpoint, address.cert, address.key, address.ca].join('\0');
    const entry = this.#remotes.get(key) ?? { remote: new GrpcRemote(address, this.#clock, this.#log), isUsed: true };
    entry.isUsed = true;
    this.#remotes.set(key, entry);
    return entry.remote;
  }

  async #sweep(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await sleep(this.#clock, SWEEP_EVERY_MS, signal);
      for (const [key, entry] of this.#remotes) {
        if (!entry.isUsed || signal.aborted) {
          entry.remote.close();
          this.#remotes.delete(key);
        }
        entry.isUsed = false;
      }
    }
  }
}
