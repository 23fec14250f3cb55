import { codeOf } from '../../domain/errors.ts';
import { backoffMs } from '../../domain/helpers/backoff.ts';
import { SIDECAR_NAME } from '../../domain/pod/pod.ts';
import { sleep } from '../../ports/clock.ts';
import { askToFlush } from '../machine/ask-sidecar.ts';
import type { FlushAnswer } from '../machine/driver.ts';
import * as api from './api.ts';
import type { PodRecord } from './installation.ts';
import type { PodSetup } from './pod-run.ts';
import { connectInPod } from './sockets.ts';
import { relayFolderOf } from './volumes.ts';

/** The figures of the sidecar's liveness probe on Kubernetes. */
const CHECK = { everyMs: 3000, timeoutMs: 3000, hungAfter: 10 };

const connectToSdk = (dataDir: string, record: PodRecord, signal: AbortSignal) =>
  connectInPod(relayFolderOf(dataDir, record), { port: record.sdkPort }, signal);

export const askPodToFlush = (dataDir: string, record: PodRecord): Promise<FlushAnswer> =>
  askToFlush((signal) => connectToSdk(dataDir, record, signal));

/** How a Pod's sidecar is doing, by its own word. That needs no engine. */
export class SidecarLink {
  /** It missed the latest check, so it might not tell its game of an allocation. */
  isSilent = false;
  readonly #record: PodRecord;
  readonly #setup: PodSetup;
  #serving: Promise<void> | undefined;

  constructor(record: PodRecord, setup: PodSetup) {
    this.#record = record;
    this.#setup = setup;
  }

  flush(): Promise<FlushAnswer> {
    return askPodToFlush(this.#setup.dataDir, this.#record);
  }

  /** Resolves once the SDK has answered for the first time. */
  untilServing(signal: AbortSignal): Promise<void> {
    this.#serving ??= this.#awaitAnswer(signal);
    return this.#serving;
  }

  async #awaitAnswer(signal: AbortSignal): Promise<void> {
    for (let tries = 1; (await this.#check()) !== 'answers'; tries++) {
      await sleep(this.#setup.clock, backoffMs(tries / 8, 30, 1000), signal);
      signal.throwIfAborted();
    }
  }

  /** Resolves if it has hung for good, or the signal aborts. */
  async untilHung(signal: AbortSignal): Promise<void> {
    const { engine, installation, watch, clock, onChange } = this.#setup;
    const name = installation.nameOf(this.#record, SIDECAR_NAME);
    for (let misses = 0; misses < CHECK.hungAfter; ) {
      await sleep(clock, CHECK.everyMs, signal);
      if (signal.aborted) return;
      const answer = await this.#check();
      if (this.isSilent !== (answer !== 'answers')) {
        this.isSilent = !this.isSilent;
        onChange(this.#record);
      }
      misses = answer === 'hangs' ? misses + 1 : 0;
      // Only the engine can say that it has gone.
      if (answer === 'refuses') watch.doubt(name);
      // It may be only suspended.
      if (answer === 'hangs') api.signal(engine, name, 'SIGCONT').catch(() => {});
    }
  }

  #check(): Promise<'answers' | 'refuses' | 'hangs'> {
    return connectToSdk(this.#setup.dataDir, this.#record, AbortSignal.timeout(CHECK.timeoutMs)).then(
      (socket) => {
        socket.destroy();
        return 'answers';
      },
      (error) => (codeOf(error) === 'ABORT_ERR' ? 'hangs' : 'refuses'),
    );
  }
}
