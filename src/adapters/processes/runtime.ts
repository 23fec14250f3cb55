import { randomUUID } from 'node:crypto';
import { RegattaError } from '../../domain/errors.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import type { Workload } from '../../domain/gameserver/workload.ts';
import { keyOf, type ObjectRef } from '../../domain/objects/meta.ts';
import { describePort, type HostPort, hostPortsOf } from '../../domain/process/host-ports.ts';
import { checkRunsAsProcess } from '../../domain/process/validation.ts';
import type { Runtime } from '../../ports/runtime.ts';
import type { Store } from '../../ports/store.ts';
import { apiFile } from './folder.ts';
import { Launcher } from './launcher.ts';
import { ensureLocalNode, NODE_NAME } from './local-node.ts';
import { LogArchive } from './log-archive.ts';
import { describeHolder, isPortTaken } from './port-probe.ts';
import { checkPlatform } from './process-table.ts';
import { ProgramResolver } from './programs.ts';
import { type ApiAddress, replaceFile } from './record.ts';
import { type Run, Supervisor, type SupervisorOptions } from './supervisor.ts';

const DEFAULT_GRACE_SECONDS = 30;

export interface ProcessRuntimeOptions extends SupervisorOptions {
  readonly store: Store;
  readonly sidecarFile: string;
  /** The IP address or DNS name that players are given. */
  readonly address: string;
  /** Where sidecars reach the Store. */
  readonly api: ApiAddress;
  readonly issueToken: (server: GameServer) => string;
  /** The name or uid that games run as, unless they have a `runAsUser`. */
  readonly gameUser?: string;
}

const toWorkload = ({ record, killAtMs }: Run): Workload => ({
  namespace: record.namespace,
  name: record.name,
  serverUid: record.serverUid,
  phase: record.outcome ?? { is: 'running' },
  nodeName: NODE_NAME,
  isStopping: killAtMs !== undefined,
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
  readonly #starting = new Map<string, Promise<void>>();
  /** The server that holds each port. A game may be slow to bind, so the system's word is not enough. */
  readonly #portHolders = new Map<string, string>();
  #onChange: (server: ObjectRef) => void = () => {};

  constructor(options: ProcessRuntimeOptions) {
    checkPlatform();
    const { store, address, gameUser, sidecarFile, clock } = options;
    this.#options = options;
    this.#supervisor = new Supervisor(options, (run, isRemoved) => this.#noteChange(run, isRemoved));
    this.#launcher = new Launcher(sidecarFile, clock);
    this.#resolver = new ProgramResolver(store, { nodeName: NODE_NAME, address }, gameUser);
    this.#archive = new LogArchive(options);
  }

  async watch(_: Iterable<GameServer>, onChange: (server: ObjectRef) => void, signal: AbortSignal): Promise<void> {
    const { store, address, dataDir, api } = this.#options;
    await ensureLocalNode(store, address);
    await this.#supervisor.start(signal);
    const runs = this.#supervisor.runs();
    for (const { record, hasEnded } of runs) if (!hasEnded && !record.isOver) this.#holdPorts(record, record.ports);
    this.#onChange = (server) => signal.aborted || onChange(server);
    await replaceFile(apiFile(dataDir), { url: api.url, ca: api.ca });
    await this.#archive.start(
      runs.map(({ record }) => record),
      signal,
    );
  }

  list(): Workload[] {
    return this.#supervisor.runs().map(toWorkload);
  }

  peek(server: ObjectRef): Workload | undefined {
    const run = this.#supervisor.get(server);
    return run && toWorkload(run);
  }

  async lookUp(server: ObjectRef): Promise<Workload | undefined> {
    await Promise.allSettled([this.#starting.get(keyOf(server))]);
    return this.peek(server);
  }

  async ensure(server: GameServer): Promise<void> {
    const key = keyOf(server.metadata);
    while (this.#starting.has(key)) await this.lookUp(server.metadata);
    const existing = this.peek(server.metadata);
    if (existing?.serverUid === server.metadata.uid) return;
    if (existing) throw new RegattaError('ServiceUnavailable', `An earlier server named ${key} is still ending.`);
    const starting = this.#start(server).finally(() => this.#starting.delete(key));
    this.#starting.set(key, starting);
    await starting;
  }

  async stop(workload: Workload): Promise<void> {
    const run = this.#supervisor.get(workload);
    if (run?.record.serverUid === workload.serverUid) await this.#supervisor.stop(run);
  }

  async #start(server: GameServer): Promise<void> {
    const { store, address, dataDir, issueToken } = this.#options;
    // Admission has not seen a server whose template was stored under another runtime.
    const [fault] = checkRunsAsProcess(server.spec, 'spec');
    if (fault) throw new RegattaError('Invalid', `${fault.field}: ${fault.message}`);

    const { namespace, name, uid: serverUid } = server.metadata;
    const ref = { namespace, name };
    const ports = hostPortsOf(server.spec);
    const programs = await this.#resolver.programsOf(server);
    await ensureLocalNode(store, address);
    await this.#claimPorts(ref, ports);
    try {
      await this.#archive.open(ref);
      const graceMs = (server.spec.template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) * 1000;
      const record = {
        ...ref,
        serverUid,
        runId: randomUUID(),
        ports,
        graceMs,
        boot: this.#supervisor.boot,
        leaders: [],
      };
      const plan = { dataDir, record, token: issueToken(server), logLevel: server.spec.sdkServer?.logLevel, programs };
      this.#supervisor.add(await this.#launcher.launch(plan, () => this.#supervisor.check(ref)));
    } catch (error) {
      this.#releasePorts(ref, ports);
      this.#archive.close(ref);
      throw error;
    }
  }

  async #claimPorts(server: ObjectRef, ports: readonly HostPort[]): Promise<void> {
    const conflict = (port: HostPort, holder: string) =>
      new RegattaError('Conflict', `${describePort(port)} is held by ${holder}.`);
    for (const port of ports) {
      const holder = this.#portHolders.get(describePort(port));
      if (holder) throw conflict(port, `GameServer ${holder}`);
    }
    this.#holdPorts(server, ports);
    try {
      for (const port of ports) if (await isPortTaken(port)) throw conflict(port, await describeHolder(port));
    } catch (error) {
      this.#releasePorts(server, ports);
      throw error;
    }
  }

  #holdPorts(server: ObjectRef, ports: readonly HostPort[]): void {
    for (const port of ports) this.#portHolders.set(describePort(port), keyOf(server));
  }

  #releasePorts(server: ObjectRef, ports: readonly HostPort[]): void {
    for (const port of ports.map(describePort)) {
      if (this.#portHolders.get(port) === keyOf(server)) this.#portHolders.delete(port);
    }
  }

  #noteChange({ record, hasEnded }: Run, isRemoved: boolean): void {
    if (hasEnded) this.#releasePorts(record, record.ports);
    if (isRemoved) this.#archive.close(record);
    this.#onChange({ namespace: record.namespace, name: record.name });
  }
}
