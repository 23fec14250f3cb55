import { setMaxListeners } from 'node:events';
import { readdir, rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { hasReason, ifMissing } from '../../domain/errors.ts';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import { SIDECAR_NAME } from '../../domain/pod/pod.ts';
import { sleep } from '../../ports/clock.ts';
import { NOTHING_UNSTORED } from '../machine/ask-sidecar.ts';
import type { Driver, DriverOptions, FlushAnswer, Task } from '../machine/driver.ts';
import { REBOOTED } from '../machine/record.ts';
import { processTable } from '../processes/process-table.ts';
import * as api from './api.ts';
import { Engine } from './engine.ts';
import { EngineWatch } from './engine-watch.ts';
import { FOLDER_LABEL, Installation, type PodRecord, podsFolder, RUN_LABEL } from './installation.ts';
import type { ContainerMaker } from './maker.ts';
import { PodRun, type PodSetup } from './pod-run.ts';
import { askPodToFlush } from './sidecar-link.ts';
import { Turns } from './turns.ts';

/** How long a start of Regatta waits for the engine's word on the games that ran meanwhile. */
const RECOVERY_MS = 8000;
/** Much of a container's start is spent waiting, so there are more turns than cores. */
const AT_ONCE = 2 * availableParallelism();

type Labelled = { readonly Labels?: Readonly<Record<string, string>> | null };

/** Follows the containers that a data folder's records name, and removes any other of its own. */
export class ContainerDriver implements Driver {
  readonly installation: Installation;
  readonly engine: Engine;
  /** Absent where games are only to be ended. */
  maker: ContainerMaker | undefined;
  readonly #options: DriverOptions;
  readonly #closing = new AbortController();
  /** Those that have not ended, by run id. */
  readonly #runs = new Map<string, PodRun>();
  #setup: PodSetup | undefined;

  constructor(options: DriverOptions) {
    this.#options = options;
    this.installation = new Installation(options.dataDir);
    this.engine = new Engine(this.installation.socket, { log: options.log, signal: this.#closing.signal });
    setMaxListeners(0, this.#closing.signal);
  }

  get records(): PodRecord[] {
    return [...this.#runs.values()].map(({ record }) => record);
  }

  async recover(
    records: readonly PodRecord[],
    onChange: (server: ObjectRef) => void,
    signal: AbortSignal,
  ): Promise<Task[]> {
    const { engine, installation, maker } = this;
    const { dataDir, clock, log } = this.#options;
    signal.addEventListener('abort', () => this.#closing.abort());
    await installation.checkSameEngine();
    // Whoever only ends games is waiting for that, and is better told now.
    if (!maker) await engine.greet();
    const watch = new EngineWatch(engine, installation.filter, clock);
    const turns = { start: new Turns(AT_ONCE), remove: new Turns(AT_ONCE) };
    this.#setup = {
      dataDir,
      clock,
      log,
      engine,
      installation,
      maker,
      watch,
      turns,
      onChange,
      signal: this.#closing.signal,
    };

    const boot = await processTable.boot();
    const runs = records.map((record) => this.prepare(record));
    for (const run of runs) this.lead(run, run.record.outcome ?? (run.record.boot === boot ? undefined : REBOOTED));
    for (const name of (await readdir(podsFolder(dataDir)).catch(ifMissing)) ?? []) {
      if (!this.#runs.has(name)) await rm(join(podsFolder(dataDir), name), { recursive: true, force: true });
    }
    watch.start((containers) => void this.#removeStrays(containers).catch(() => {}), signal);
    if (maker) this.#removeUnused(maker.ownImageName).catch(() => {});
    if (maker && runs.length > 0) await this.#untilEndsAreKnown(runs);
    return runs;
  }

  async runningAmong(records: readonly PodRecord[]): Promise<PodRecord[]> {
    if (records.length === 0) return [];
    await this.installation.checkSameEngine();
    const alive = await this.#aliveNames();
    return records.filter((record) => alive.has(this.installation.nameOf(record, record.game)));
  }

  async askToFlush(record: PodRecord): Promise<FlushAnswer> {
    return record.created.length > 1 ? askPodToFlush(this.#options.dataDir, record) : NOTHING_UNSTORED;
  }

  /** Claims stay, and so do the games' own images. */
  async clearAway(): Promise<void> {
    const { engine, installation } = this;
    await this.#removeStrays(await api.list(engine, installation.filter));
    await this.#removeUnused();
    const networks = await engine.request<(Labelled & { Name: string })[]>({
      path: '/networks',
      query: { filters: installation.filter },
    });
    // One that a copy of this folder uses is refused.
    for (const { Name } of networks) await this.#tryToDelete(`/networks/${Name}`);
  }

  /** Removes the scratch volumes that a power cut left, and the sidecar images that are neither `kept` nor in use. */
  async #removeUnused(kept?: string): Promise<void> {
    const query = { filters: this.installation.filter };
    const { Volumes } = await this.engine.request<{ Volumes: (Labelled & { Name: string })[] | null }>({
      path: '/volumes',
      query,
    });
    for (const volume of Volumes ?? []) if (this.#isStray(volume)) await this.#tryToDelete(`/volumes/${volume.Name}`);
    const images = await this.engine.request<{ RepoTags: string[] | null }[]>({ path: '/images/json', query });
    for (const tag of images.flatMap(({ RepoTags }) => RepoTags ?? [])) {
      if (tag !== kept) await this.#tryToDelete(`/images/${tag}`);
    }
  }

  /** Nothing happens until `lead` is called. */
  prepare(record: PodRecord): PodRun {
    if (!this.#setup) throw new Error('The driver has not recovered its runs yet');
    const run = new PodRun(record, this.#setup);
    this.#runs.set(record.runId, run);
    return run;
  }

  lead(run: PodRun, outcome?: PodRecord['outcome']): void {
    void run.run(outcome).then(() => this.forget(run));
  }

  forget({ record }: PodRun): void {
    if (!this.#closing.signal.aborted) this.#runs.delete(record.runId);
  }

  /** A dead game must not be handed out. With no word from the engine, each sidecar's own answer has to do. */
  async #untilEndsAreKnown(runs: readonly PodRun[]): Promise<void> {
    const waiting = new AbortController();
    const known = this.#aliveNames().then((alive) => {
      const isDead = ({ record }: PodRun) =>
        record.created.includes(record.game) && !alive.has(this.installation.nameOf(record, record.game));
      return Promise.all(runs.filter(isDead).map(({ decided }) => decided));
    });
    await Promise.race([known.catch(() => {}), sleep(this.#options.clock, RECOVERY_MS, waiting.signal)]);
    waiting.abort();
  }

  async #aliveNames(): Promise<Set<string>> {
    const containers = await api.list(this.engine, this.installation.filter);
    return new Set(
      containers.flatMap(({ State, Names }) => (api.isAlive(State) ? Names.map((name) => name.slice(1)) : [])),
    );
  }

  #isStray({ Labels }: Labelled): boolean {
    const runId = Labels?.[RUN_LABEL];
    return Labels?.[FOLDER_LABEL] === this.installation.dataDir && runId !== undefined && !this.#runs.has(runId);
  }

  /** A power cut can take a record, and a call that we gave up on can make its container long afterwards. */
  async #removeStrays(containers: readonly api.Listed[]): Promise<void> {
    const strays = containers.filter((container) => this.#isStray(container));
    // Podman refuses to remove a sidecar before the containers that joined it.
    const isSidecar = ({ Names }: api.Listed) => Number(Names.some((name) => name.includes(`_${SIDECAR_NAME}_`)));
    for (const { Id } of strays.sort((a, b) => isSidecar(a) - isSidecar(b))) await api.remove(this.engine, Id);
  }

  async #tryToDelete(path: string): Promise<void> {
    await this.engine.request({ method: 'DELETE', path }).catch((error) => {
      if (hasReason(error, 'ServiceUnavailable')) throw error;
    });
  }
}
