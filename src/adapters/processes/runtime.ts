import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { ifMissing, messageOf, RegattaError } from '../../domain/errors.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import type { Phase, Workload } from '../../domain/gameserver/workload.ts';
import { keyOf, type ObjectRef } from '../../domain/objects/meta.ts';
import { hostPortsOf } from '../../domain/process/host-ports.ts';
import { checkRunsAsProcess } from '../../domain/process/validation.ts';
import type { Runtime } from '../../ports/runtime.ts';
import type { Store } from '../../ports/store.ts';
import { ensureNode } from '../node.ts';
import { apiFile } from './folder.ts';
import { Launcher, type LaunchPlan } from './launcher.ts';
import { LogArchive } from './log-archive.ts';
import { PortClaims } from './port-claims.ts';
import { checkPlatform } from './process-table.ts';
import { ProgramResolver } from './programs.ts';
import { type ApiAddress, replaceFile } from './record.ts';
import { type Run, Supervisor, type SupervisorOptions } from './supervisor.ts';

const NODE_NAME = 'local';
const DEFAULT_GRACE_SECONDS = 30;

export interface ProcessRuntimeOptions extends SupervisorOptions {
  readonly store: Store;
  /** `fork-worker.js` is in the same folder. */
  readonly sidecarFile: string;
  /** The IP address or DNS name that players are given. */
  readonly address: string;
  /** Where sidecars reach the Store. */
  readonly api: ApiAddress;
  readonly issueToken: (server: GameServer) => string;
  /** The name or uid that games run as, unless they have a `runAsUser`. */
  readonly gameUser?: string;
}

/** A server that has its ports, and waits for its turn to launch. Nothing of it is on disk, and no process. */
interface Queued {
  readonly plan: LaunchPlan;
  phase: Phase;
  isStopping: boolean;
}

const toRef = ({ namespace, name }: ObjectRef): ObjectRef => ({ namespace, name });

const fromRun = ({ record, killAtMs, isUnsettled }: Run): Workload => ({
  ...toRef(record),
  serverUid: record.serverUid,
  phase: record.outcome ?? { is: 'running' },
  nodeName: NODE_NAME,
  isStopping: killAtMs !== undefined,
  isUnsettled,
});

const fromQueued = ({ plan: { record }, phase, isStopping }: Queued): Workload => ({
  ...toRef(record),
  serverUid: record.serverUid,
  phase,
  isStopping,
});

/** Runs each game as a process on this machine, under a sidecar that outlives the control plane. */
export class ProcessRuntime implements Runtime {
  readonly isOneMachine = true;
  readonly survivesNewAddress = true;
  readonly #options: ProcessRuntimeOptions;
  readonly #supervisor: Supervisor;
  readonly #launcher: Launcher;
  readonly #resolver: ProgramResolver;
  readonly #archive: LogArchive;
  readonly #ports = new PortClaims();
  readonly #queued = new Map<string, Queued>();
  readonly #preparing = new Map<string, Promise<void>>();
  #watcher: { readonly onChange: (server: ObjectRef) => void; readonly signal: AbortSignal } | undefined;

  constructor(options: ProcessRuntimeOptions) {
    checkPlatform();
    const { store, address, gameUser, sidecarFile, clock } = options;
    this.#options = options;
    this.#supervisor = new Supervisor(options, ({ record, hasEnded }, isRemoved) => {
      if (hasEnded) this.#ports.release(record, record.ports);
      if (isRemoved) this.#archive.close(record);
      this.#announce(record);
    });
    this.#launcher = new Launcher(sidecarFile, clock);
    this.#resolver = new ProgramResolver(store, { nodeName: NODE_NAME, address }, gameUser);
    this.#archive = new LogArchive(options);
  }

  async watch(_: Iterable<GameServer>, onChange: (server: ObjectRef) => void, signal: AbortSignal): Promise<void> {
    const { store, address, dataDir, api } = this.#options;
    await ensureNode(store, NODE_NAME, address);
    await this.#supervisor.start(signal);
    const runs = this.#supervisor.runs();
    for (const { record, hasEnded } of runs) if (!hasEnded) this.#ports.hold(record, record.ports);
    // Only news is written, so that a start needs no room on the disk.
    const told = await readFile(apiFile(dataDir), 'utf8').catch(ifMissing);
    const toTell = { url: api.url, ca: api.ca };
    if (told !== JSON.stringify(toTell)) await replaceFile(apiFile(dataDir), toTell);
    await this.#supervisor.settle(signal);
    const inUse = runs.map(({ record }) => record);
    await this.#archive.start(inUse, signal);
    await this.#launcher.ready;
    this.#watcher = { onChange, signal };
  }

  list(): Workload[] {
    return [...this.#supervisor.runs().map(fromRun), ...[...this.#queued.values()].map(fromQueued)];
  }

  peek(server: ObjectRef): Workload | undefined {
    const run = this.#supervisor.get(server);
    if (run) return fromRun(run);
    const queued = this.#queued.get(keyOf(server));
    return queued && fromQueued(queued);
  }

  async lookUp(server: ObjectRef): Promise<Workload | undefined> {
    await Promise.allSettled([this.#preparing.get(keyOf(server))]);
    return this.peek(server);
  }

  /** Does not wait for the launch, or a large Fleet's start would hold up the news of every other server. */
  async ensure(server: GameServer): Promise<void> {
    const key = keyOf(server.metadata);
    while (this.#preparing.has(key)) await this.lookUp(server.metadata);
    const existing = this.peek(server.metadata);
    if (existing?.serverUid === server.metadata.uid) return;
    if (existing) throw new RegattaError('ServiceUnavailable', `An earlier server named ${key} is still ending.`);
    const preparing = this.#enqueue(server).finally(() => this.#preparing.delete(key));
    this.#preparing.set(key, preparing);
    await preparing;
  }

  async stop(workload: Workload): Promise<void> {
    if (this.peek(workload)?.serverUid !== workload.serverUid) return;
    const run = this.#supervisor.get(workload);
    if (run) return this.#supervisor.stop(run);
    const queued = this.#queued.get(keyOf(workload));
    if (queued?.phase.is === 'waiting') queued.isStopping = true;
    else this.#queued.delete(keyOf(workload));
    this.#announce(workload);
  }

  async #enqueue(server: GameServer): Promise<void> {
    const { store, address, dataDir, issueToken } = this.#options;
    const { spec, metadata } = server;
    // Admission has not seen a server that was a development server when it was made.
    const [fault] = checkRunsAsProcess(spec, 'spec');
    if (fault) throw new RegattaError('Invalid', `${fault.field}: ${fault.message}`);

    const record = {
      ...toRef(metadata),
      serverUid: metadata.uid,
      runId: randomUUID(),
      ports: hostPortsOf(spec),
      graceMs: (spec.template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) * 1000,
      boot: this.#supervisor.boot,
      leaders: [],
    };
    const programs = await this.#resolver.programsOf(server);
    const plan = { dataDir, record, token: issueToken(server), logLevel: spec.sdkServer?.logLevel, programs };
    await ensureNode(store, NODE_NAME, address);
    await this.#ports.claim(record, record.ports);
    const queued: Queued = { plan, phase: { is: 'waiting' }, isStopping: false };
    this.#queued.set(keyOf(record), queued);
    this.#announce(record);
    void this.#launch(queued);
  }

  async #launch(queued: Queued): Promise<void> {
    const { record } = queued.plan;
    try {
      await this.#archive.open(record);
      await this.#launcher.launch(queued.plan, {
        isWanted: () => !queued.isStopping && !this.#watcher?.signal.aborted,
        onLaunch: (launched) => {
          this.#queued.delete(keyOf(record));
          this.#supervisor.add(launched);
        },
        onExit: () => this.#supervisor.check(record),
      });
    } catch (error) {
      queued.phase = { is: 'failed', why: `The sidecar could not be started: ${messageOf(error)}` };
    }
    if (this.#queued.get(keyOf(record)) !== queued) return;
    this.#ports.release(record, record.ports);
    this.#archive.close(record);
    if (queued.isStopping) this.#queued.delete(keyOf(record));
    this.#announce(record);
  }

  #announce(server: ObjectRef): void {
    if (this.#watcher?.signal.aborted === false) this.#watcher.onChange(toRef(server));
  }
}
