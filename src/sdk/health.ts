import { healthTimingOf } from '../domain/gameserver/defaults.ts';
import type { GameServerSpec } from '../domain/gameserver/schema.ts';
import type { Cancel, Clock } from '../ports/clock.ts';

export type HealthStart = 'now' | 'afterInitialDelay';

type OnFailure = (why: string, wasAlwaysSilent: boolean) => void;

/** Counts the periods in a row in which the game sent no ping. Once it has failed, it stays failed. */
export class HealthCheck {
  readonly #clock: Clock;
  readonly #onFailure: OnFailure;
  readonly #initialDelayMs: number;
  readonly #periodMs: number;
  readonly #threshold: number;
  #mayStart: boolean;
  #lastPingMs: number;
  #wasPinged = false;
  #misses = 0;
  #hasFailed = false;
  #isStopped = false;
  #cancel: Cancel | undefined;

  constructor(health: GameServerSpec['health'], clock: Clock, onFailure: OnFailure) {
    this.#clock = clock;
    this.#onFailure = onFailure;
    const { initialDelaySeconds, periodSeconds, failureThreshold } = healthTimingOf(health);
    this.#initialDelayMs = initialDelaySeconds * 1000;
    this.#periodMs = periodSeconds * 1000;
    this.#threshold = failureThreshold;
    this.#mayStart = !health?.disabled;
    this.#lastPingMs = clock.monotonicMs();
  }

  get isHealthy(): boolean {
    return !this.#hasFailed;
  }

  ping(): void {
    this.#lastPingMs = this.#clock.monotonicMs();
    this.#wasPinged = true;
    this.#misses = 0;
  }

  /** Only the first call does anything. */
  start(when: HealthStart = 'now'): void {
    if (!this.#mayStart) return;
    this.#mayStart = false;
    if (when === 'now') this.#check();
    else this.#cancel = this.#clock.after(this.#initialDelayMs, () => this.#check());
  }

  fail(why: string, wasAlwaysSilent = false): void {
    if (this.#hasFailed || this.#isStopped) return;
    this.#hasFailed = true;
    this.#onFailure(why, wasAlwaysSilent);
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancel?.();
  }

  #check(): void {
    if (this.#isStopped) return;
    const silenceMs = this.#clock.monotonicMs() - this.#lastPingMs;
    if (silenceMs > this.#periodMs) this.#misses++;
    if (this.#misses < this.#threshold) {
      // After this process was stalled, timers fire before the pings that arrived meanwhile are read.
      this.#cancel = this.#clock.after(this.#periodMs, () => this.#clock.soon(() => this.#check()));
      return;
    }
    const seconds = Math.round(silenceMs / 1000);
    const silence = this.#wasPinged
      ? `last called Health() ${seconds} s ago`
      : `has not called Health() in ${seconds} s`;
    this.fail(
      `Health check failure: the game ${silence}; spec.health asks for a call every ${this.#periodMs / 1000} s`,
      !this.#wasPinged,
    );
  }
}
