import { once, setMaxListeners } from 'node:events';
import { type Exit, isClean, toFailure } from '../../domain/container/outcome.ts';
import { containersOf, isRestarted, type LocalContainer } from '../../domain/container/pod.ts';
import { hasReason, messageOf, RegattaError } from '../../domain/errors.ts';
import type { Delay } from '../../domain/gameserver/delay.ts';
import { backoffMs } from '../../domain/helpers/backoff.ts';
import { keyOf } from '../../domain/objects/meta.ts';
import { READY_BY_PROBE_ANNOTATION, SIDECAR_NAME } from '../../domain/pod/pod.ts';
import { sleep } from '../../ports/clock.ts';
import type { DriverOptions, Task } from '../machine/driver.ts';
import { recordFile } from '../machine/folder.ts';
import { type Outcome, replaceFile } from '../machine/record.ts';
import * as api from './api.ts';
import { ContainerRun } from './container-run.ts';
import type { Engine } from './engine.ts';
import type { EngineWatch } from './engine-watch.ts';
import type { Installation, PodRecord } from './installation.ts';
import { archiveLogs } from './logs.ts';
import type { ContainerMaker } from './maker.ts';
import { SidecarLink } from './sidecar-link.ts';
import type { Turns } from './turns.ts';
import { PodVolumes, relayFolderOf } from './volumes.ts';

const RETRY_MS = 1000;
const SIDECAR_GRACE_MS = 5000;
/** A slow init container must not keep other servers from starting. */
const LONGEST_TURN_MS = 10_000;
const REFRESH_FILES_MS = 10_000;
const RESTART = { firstMs: 1000, longestMs: 300_000, forgottenAfterMs: 600_000 };

const STOPPED: Outcome = { is: 'failed', why: 'The game was stopped.' };
const SIDECAR_HUNG: Outcome = { is: 'failed', why: 'The sidecar does not respond, so the game was ended.' };
/** How the engines' runtimes say that the image can never run its command. */
const CANNOT_EXECUTE = /executable file|exec format error|no command specified|unable to find user/i;

export interface PodSetup extends DriverOptions {
  readonly engine: Engine;
  readonly installation: Installation;
  readonly watch: EngineWatch;
  /** A start keeps the machine busy, so a large Fleet starts no faster than it can take. Removals have their own. */
  readonly turns: { readonly start: Turns; readonly remove: Turns };
  /** Absent where games are only to be ended. */
  readonly maker?: ContainerMaker;
  /** The control plane is stopping, and leaves the containers as they are. */
  readonly signal: AbortSignal;
  readonly onChange: (record: PodRecord) => void;
}

/**
 * The life of one server's containers, led as a kubelet would lead it. Every step asks the engine first, so after a
 * restart of Regatta the same steps pick up wherever the last run of them ended.
 */
export class PodRun implements Task {
  record: PodRecord;
  hasEnded = false;
  /** Resolves once the record has its outcome. */
  readonly decided: Promise<unknown>;
  readonly volumes: PodVolumes;
  readonly #setup: PodSetup;
  readonly #sidecar: SidecarLink;
  readonly #containers = new Map<string, ContainerRun>();
  /** Aborts when the Pod is to end, with the outcome as its reason. */
  readonly #playing = new AbortController();
  readonly #deciding = new AbortController();
  /** What has yet to notice that the Pod is to end, and might still start a container. */
  readonly #work = new Set<Promise<void>>();
  #delay: Delay | undefined;
  #isReady: boolean | undefined;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(record: PodRecord, setup: PodSetup) {
    const { installation, dataDir, engine } = setup;
    this.record = record;
    this.#setup = setup;
    this.decided = once(this.#deciding.signal, 'abort');
    this.volumes = new PodVolumes(engine, installation, record);
    this.#sidecar = new SidecarLink(record, setup);
    setMaxListeners(0, this.#playing.signal);
    for (const container of containersOf(record.pod.spec)) {
      const isSidecar = container.name === SIDECAR_NAME;
      const run = new ContainerRun({
        ...setup,
        name: installation.nameOf(record, container.name),
        // The link checks on the sidecar, since a probe that goes through it cannot.
        container: isSidecar ? { ...container, livenessProbe: undefined } : container,
        relayFolder: relayFolderOf(dataDir, record),
        graceMs: isSidecar ? SIDECAR_GRACE_MS : record.graceMs,
        patiently: (call) => this.#patiently(call),
      });
      this.#containers.set(container.name, run);
    }
  }

  get status(): Task['status'] {
    const { podIps } = this.record;
    const phase = { is: podIps ? 'running' : 'waiting' } as const;
    return {
      phase,
      podIps,
      delay: this.#delay,
      isUnsettled: this.#sidecar.isSilent,
      passesReadinessProbe: this.#isReady,
    };
  }

  async stop(): Promise<void> {
    this.#playing.abort(STOPPED);
  }

  /** Never rejects. `known` is an outcome that was plain from the record alone. */
  async run(known = this.record.outcome): Promise<void> {
    const { signal, log, clock, maker } = this.#setup;
    const leave = () => this.#playing.abort(STOPPED);
    signal.addEventListener('abort', leave);
    if (known) this.#playing.abort(known);
    else if (maker) this.#inBackground(() => this.#bringUp(maker));
    if (!this.#playing.signal.aborted) await once(this.#playing.signal, 'abort');
    signal.removeEventListener('abort', leave);

    while (!signal.aborted && !this.hasEnded) {
      await this.#tearDown(this.#playing.signal.reason).catch(async (err) => {
        if (!signal.aborted) log.warn({ err, server: keyOf(this.record) }, "Cannot remove a game's containers yet");
        await sleep(clock, 5 * RETRY_MS, signal);
      });
    }
  }

  async #bringUp(maker: ContainerMaker): Promise<void> {
    const { clock, turns } = this.#setup;
    const { signal } = this.#playing;
    const { spec } = this.record.pod;
    const [sidecar, ...inits] = spec.initContainers ?? [];
    if (!sidecar) throw new Error('The Pod has no sidecar');

    let endTurn = () => {};
    if (containersOf(spec).some(({ name }) => !this.record.created.includes(name))) {
      const report = (why: string) => this.#setDelay({ is: 'progressing', why });
      await this.#untilPossible(() => this.#unlessEnded(maker.fetchInputs(this.record, this.volumes, report)));
      report('Waiting for other servers to start');
      endTurn = await turns.start.take();
    }
    const cancel = clock.after(LONGEST_TURN_MS, endTurn);
    try {
      await this.#launch(maker, sidecar);
      this.#inBackground(async () => this.#endFor(sidecar, await this.#runOf(sidecar).untilExit(signal)));
      await this.#learnAddress();
      this.#inBackground(() => this.#watchSidecar());
      if (this.volumes.hasFiles) this.#inBackground(() => this.#keepFilesFresh(maker));

      for (const container of inits) {
        await this.#launch(maker, container);
        const done = new Promise<void>((onDone) => this.#inBackground(() => this.#lead(maker, container, onDone)));
        if (!this.#isPast(container)) await this.#unlessEnded(done);
      }
      for (const container of spec.containers) {
        await this.#launch(maker, container);
        this.#inBackground(() => this.#lead(maker, container));
      }
    } finally {
      cancel();
      endTurn();
    }
  }

  /** A later container has been made, so nothing waits for this one. */
  #isPast({ name }: LocalContainer): boolean {
    return this.record.created.at(-1) !== name;
  }

  /** Creates and starts the container, unless that has been done. */
  async #launch(maker: ContainerMaker, container: LocalContainer, isRestart = false): Promise<void> {
    const name = this.#setup.installation.nameOf(this.record, container.name);
    if (this.record.created.includes(container.name) && !isRestart) {
      const found = await this.#inspect(container.name);
      if (!found || !api.isUnstarted(found.State.Status)) return;
    }
    await this.#untilPossible(async () => {
      const binds = await maker.prepareMounts(this.record, this.volumes, container);
      if (this.record.created.includes(container.name)) return;
      await maker.create(this.record, this.volumes, container, binds);
      await this.#save({ created: [...this.record.created, container.name] }, { isEssential: true });
    })
      // A game's first call must not come before the SDK listens: hand-written clients do not try again.
      .then(() => (container.name === SIDECAR_NAME ? undefined : this.#sidecar.untilServing(this.#playing.signal)))
      .then(() => this.#startOnce(name, isRestart))
      .catch((error) => {
        const isFinal = hasReason(error, 'Invalid', 'Forbidden', 'BadRequest') || CANNOT_EXECUTE.test(messageOf(error));
        const why = `The container "${container.name}" cannot start: ${messageOf(error).trim()}`;
        throw new RegattaError(isFinal ? 'Invalid' : 'InternalError', why);
      });
    this.#inBackground(() => this.#unlessEnded(this.#runOf(container).runPostStart()));
  }

  /** A start whose answer was lost may have run the game to its end, and a second would run it again. */
  async #startOnce(name: string, isRestart: boolean): Promise<void> {
    const { engine } = this.#setup;
    let wasSent = false;
    await this.#untilPossible(async () => {
      const status = wasSent && !isRestart && (await api.inspect(engine, name))?.State.Status;
      if (status && !api.isUnstarted(status)) return;
      wasSent = true;
      await api.start(engine, name).catch((error) => {
        throw hasReason(error, 'NotFound') ? new Error(error.message) : error;
      });
    });
  }

  /** Follows a container, and starts it again as its policy says. `onDone` is when the next init container may start. */
  async #lead(maker: ContainerMaker, container: LocalContainer, onDone?: () => void): Promise<void> {
    const { clock } = this.#setup;
    const { signal } = this.#playing;
    const isStep = onDone && container.restartPolicy !== 'Always';
    const onStarted = isStep ? undefined : (onDone ?? (() => this.#awaitReadiness(container)));
    for (let failures = 1; ; failures++) {
      const startedAtMs = clock.monotonicMs();
      const exit = await this.#runOf(container).untilExit(signal, onStarted);
      // Someone may prune an init container that has done its work.
      if (isStep && (isClean(exit) || this.#isPast(container))) return onDone();
      if (exit.isRemoved || !isRestarted(this.record.pod.spec, container, isClean(exit))) {
        if (isStep || container.name === this.record.game) await this.#endFor(container, exit);
        return onDone?.();
      }
      if (clock.monotonicMs() - startedAtMs > RESTART.forgottenAfterMs) failures = 1;
      if (onDone && !this.#isPast(container))
        this.#setDelay({ is: 'stalled', why: toFailure(`The container "${container.name}"`, exit).why });
      await sleep(clock, backoffMs(failures, RESTART.firstMs, RESTART.longestMs), signal);
      await this.#launch(maker, container, true).catch((error) => {
        // A companion that will not start again is tried later, and must not end the match.
        if (isStep || container.name === this.record.game) throw error;
      });
    }
  }

  /** Only a game without the SDK is Ready by its probe. Nothing else on one machine depends on readiness. */
  #awaitReadiness(container: LocalContainer): void {
    const { pod, game } = this.record;
    if (container.name !== game || !pod.metadata.annotations?.[READY_BY_PROBE_ANNOTATION]) return;
    this.#inBackground(async () => {
      this.#isReady = await this.#unlessEnded(this.#runOf(container).untilReady(this.#playing.signal));
      this.#setup.onChange(this.record);
    });
  }

  async #endFor({ name }: LocalContainer, exit: Exit): Promise<void> {
    // What the game asked for last, such as Shutdown, must be stored before anything reacts to its exit.
    const isSilent = name === SIDECAR_NAME || (await this.#sidecar.flush()) === 'noAnswer';
    const isSidecarGone = isSilent && !api.isAlive((await this.#inspect(SIDECAR_NAME))?.State.Status);
    const subject =
      name === SIDECAR_NAME ? 'The sidecar' : `The ${name === this.record.game ? 'game ' : ''}container "${name}"`;
    // A game that obeys an engine's SIGTERM exits cleanly, but it did not choose to end.
    if (isClean(exit) && !isSidecarGone) return this.#playing.abort({ is: 'succeeded' });
    const { why } = toFailure(subject, exit);
    const hint = isSidecarGone
      ? ' The game cannot run without its sidecar, which also ends if the engine restarts.'
      : '';
    this.#playing.abort({ is: 'failed', why: why + hint });
  }

  async #watchSidecar(): Promise<void> {
    const { signal } = this.#playing;
    // A sidecar that is still loading is not hung, but one that an earlier start of Regatta saw serving may be.
    if (this.record.created.length === 1) await this.#sidecar.untilServing(signal);
    await this.#sidecar.untilHung(signal);
    this.#playing.abort(SIDECAR_HUNG);
  }

  async #learnAddress(): Promise<void> {
    if (this.record.podIps) return;
    const networks = Object.values((await this.#inspect(SIDECAR_NAME))?.NetworkSettings?.Networks ?? {});
    await this.#save({ podIps: networks.flatMap(({ IPAddress }) => IPAddress || []) });
  }

  async #keepFilesFresh(maker: ContainerMaker): Promise<void> {
    const { signal } = this.#playing;
    for (;;) {
      await sleep(this.#setup.clock, REFRESH_FILES_MS, signal);
      if (signal.aborted) return;
      // As on Kubernetes, a game keeps the files of a ConfigMap that has gone.
      await maker.refreshFiles(this.record, this.volumes).catch(() => {});
    }
  }

  async #tearDown(outcome: Outcome): Promise<void> {
    const { engine, installation, turns, onChange } = this.#setup;
    const { spec } = this.record.pod;
    // A match may use its grace period, so a stop has its outcome only afterwards.
    if (outcome !== STOPPED) await this.#decide(outcome);
    if (!this.record.isOver) {
      while (this.#work.size > 0) await Promise.all(this.#work);
      const wasCreated = ({ name }: LocalContainer) => this.record.created.includes(name);
      // What will not stop is killed when it is removed.
      const stop = (container: LocalContainer) => Promise.allSettled([this.#runOf(container).stop()]);
      await Promise.all(spec.containers.filter(wasCreated).map(stop));
      for (const container of (spec.initContainers ?? []).filter(wasCreated).toReversed()) await stop(container);
      this.#setup.signal.throwIfAborted();
      await this.#decide(outcome);

      const endTurn = await turns.remove.take();
      try {
        if (!this.record.hasLogs) await this.#patiently(() => archiveLogs(engine, installation, this.record));
        await this.#save({ hasLogs: true });
        // A server that never got as far as the engine can go while that is away.
        const made = this.record.created.length === 0 && engine.trouble ? [] : containersOf(spec);
        for (const { name } of made.toReversed()) {
          await this.#patiently(() => api.remove(engine, installation.nameOf(this.record, name)));
        }
        await this.#patiently(() => this.volumes.remove());
      } finally {
        endTurn();
      }
      await this.#save({ isOver: true });
    }
    this.hasEnded = true;
    onChange(this.record);
  }

  async #decide(outcome: Outcome): Promise<void> {
    this.#delay = undefined;
    if (!this.record.outcome) await this.#save({ outcome });
    this.#deciding.abort();
  }

  #inspect(container: string): Promise<api.Inspection | undefined> {
    const { engine, installation } = this.#setup;
    return this.#patiently(() => api.inspect(engine, installation.nameOf(this.record, container)));
  }

  #runOf({ name }: LocalContainer): ContainerRun {
    return this.#containers.get(name) as ContainerRun;
  }

  /** A failure of the work ends the Pod, unless that is ending already. */
  #inBackground(work: () => Promise<void>): void {
    const working = work()
      .catch((error) =>
        this.#playing.abort({ is: hasReason(error, 'Invalid') ? 'refused' : 'failed', why: messageOf(error) }),
      )
      .finally(() => this.#work.delete(working));
    this.#work.add(working);
  }

  /** For a wait that makes nothing of this Pod's, and so need not be seen to its end. */
  #unlessEnded<T>(waiting: Promise<T>): Promise<T> {
    const { signal } = this.#playing;
    return new Promise((resolve, reject) => {
      const leave = () => reject(new RegattaError('Cancelled', 'the server is ending'));
      signal.addEventListener('abort', leave);
      if (signal.aborted) leave();
      waiting.then(resolve, reject).finally(() => signal.removeEventListener('abort', leave));
    });
  }

  /** Repeats a step of the start while the engine is away, or something that it names is missing. */
  async #untilPossible(step: () => Promise<void>): Promise<void> {
    const { signal } = this.#playing;
    for (;;) {
      signal.throwIfAborted();
      try {
        await step();
        return this.#setDelay(undefined);
      } catch (error) {
        if (!hasReason(error, 'ServiceUnavailable', 'NotFound', 'Misconfigured')) throw error;
        this.#setDelay({ is: 'stalled', why: error.message });
      }
      await sleep(this.#setup.clock, RETRY_MS, signal);
    }
  }

  async #patiently<T>(call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!hasReason(error, 'ServiceUnavailable')) throw error;
      }
      await sleep(this.#setup.clock, RETRY_MS, this.#setup.signal);
    }
  }

  #setDelay(delay: Delay | undefined): void {
    if (delay?.why === this.#delay?.why || this.#playing.signal.aborted) return;
    this.#delay = delay;
    this.#setup.onChange(this.record);
  }

  /** A full disk must not end a match, so a failure is only logged, unless nothing may go on without the record. */
  async #save(changes: Partial<PodRecord>, { isEssential = false } = {}): Promise<void> {
    const { dataDir, log, signal, onChange } = this.#setup;
    signal.throwIfAborted();
    this.record = { ...this.record, ...changes };
    onChange(this.record);
    const saving = this.#saving.then(() => replaceFile(recordFile(dataDir, this.record), this.record));
    this.#saving = saving.catch((err) =>
      log.warn({ err, server: keyOf(this.record) }, 'Cannot record a change to a game'),
    );
    await (isEssential ? saving : this.#saving);
  }
}
