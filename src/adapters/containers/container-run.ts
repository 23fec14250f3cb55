import type { Exit } from '../../domain/container/outcome.ts';
import type { Probe } from '../../domain/pod/probe.ts';
import { LONGEST_TIMER_MS } from '../../ports/clock.ts';
import * as api from './api.ts';
import type { EngineWatch } from './engine-watch.ts';
import { followProbe, runHandler, type Target } from './handlers.ts';

/** As on Kubernetes, a container gets this long even if its `preStop` hook used up the grace period. */
const LEAST_GRACE_MS = 2000;

export interface ContainerSetup extends Target {
  readonly watch: EngineWatch;
  readonly graceMs: number;
  /** Repeats a call for as long as the engine does not answer. */
  readonly patiently: <T>(call: () => Promise<T>) => Promise<T>;
}

/** One container that has been started: its hooks, its probes and its end. */
export class ContainerRun {
  readonly #setup: ContainerSetup;
  /** Why Regatta is stopping it. */
  #fault: string | undefined;
  #stopping: Promise<void> | undefined;

  constructor(setup: ContainerSetup) {
    this.#setup = setup;
  }

  /** Runs the `postStart` hook, and stops the container if that fails. */
  async runPostStart(): Promise<void> {
    const hook = this.#setup.container.lifecycle?.postStart;
    const verdict = hook && (await runHandler(this.#setup, hook, LONGEST_TIMER_MS - 10_000));
    if (verdict?.is === 'failed') await this.#stopFor(`its postStart hook failed: ${verdict.why}`);
  }

  /** Probes it until it has exited. `onStarted` is called once its startup probe passes. Rejects if the signal aborts. */
  async untilExit(signal: AbortSignal, onStarted?: () => void): Promise<Exit> {
    const { engine, name, watch, patiently } = this.#setup;
    const following = new AbortController();
    const abort = () => following.abort();
    signal.addEventListener('abort', abort);
    try {
      for (let isProbed = false; ; isProbed = true) {
        signal.throwIfAborted();
        const doubtful = watch.whenDoubtful(name, following.signal);
        const state = (await patiently(() => api.inspect(engine, name)))?.State;
        if (!api.isAlive(state?.Status)) return this.#exitOf(state);
        if (!isProbed) this.#probe(following.signal, onStarted).catch(() => {});
        await doubtful;
      }
    } finally {
      signal.removeEventListener('abort', abort);
      abort();
    }
  }

  /** Whether its readiness probe passed before the signal aborted. */
  async untilReady(signal: AbortSignal): Promise<boolean> {
    const { readinessProbe } = this.#setup.container;
    return !readinessProbe || (await followProbe(this.#setup, readinessProbe, ['passed'], signal)).is === 'passed';
  }

  /** Resolves once it has exited. */
  stop(graceMs = this.#setup.graceMs): Promise<void> {
    this.#stopping ??= this.#stop(graceMs).finally(() => {
      this.#stopping = undefined;
    });
    return this.#stopping;
  }

  #exitOf(state: api.Inspection['State'] | undefined): Exit {
    const fault = this.#fault;
    this.#fault = undefined;
    return state ? { code: state.ExitCode, isOutOfMemory: state.OOMKilled, fault } : { code: 1, isRemoved: true };
  }

  async #probe(signal: AbortSignal, onStarted?: () => void): Promise<void> {
    const { startupProbe, livenessProbe } = this.#setup.container;
    const start = startupProbe && (await followProbe(this.#setup, startupProbe, ['passed', 'failed'], signal));
    if (start?.is === 'failed') return this.#stopFor(`its startup probe failed: ${start.why}`, startupProbe);
    if (signal.aborted) return;
    onStarted?.();
    const life = livenessProbe && (await followProbe(this.#setup, livenessProbe, ['failed'], signal));
    if (life?.is === 'failed') return this.#stopFor(`its liveness probe failed: ${life.why}`, livenessProbe);
  }

  #stopFor(fault: string, probe?: Probe): Promise<void> {
    this.#fault = fault;
    const seconds = probe?.terminationGracePeriodSeconds;
    return this.stop(seconds ? seconds * 1000 : undefined);
  }

  async #stop(graceMs: number): Promise<void> {
    const { engine, clock, name, container, watch, patiently } = this.#setup;
    const state = (await patiently(() => api.inspect(engine, name)))?.State;
    if (!api.isAlive(state?.Status)) return;
    const deadlineMs = clock.monotonicMs() + graceMs;
    const hook = container.lifecycle?.preStop;
    if (hook && graceMs > 0) await runHandler(this.#setup, hook, graceMs);
    await patiently(() => api.stop(engine, name, Math.max(LEAST_GRACE_MS, deadlineMs - clock.monotonicMs())));
    watch.doubt(name);
  }
}
