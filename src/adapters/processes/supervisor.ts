import { watch } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ifMissing } from '../../domain/errors.ts';
import { keyOf, type ObjectRef } from '../../domain/objects/meta.ts';
import type { Unstored } from '../../domain/sdk/pending.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { askToFlush, FLUSH_PATIENCE_MS } from './ask-sidecar.ts';
import { fileNameOf, PRIVATE_FOLDER, recordFile, recordsFolder } from './folder.ts';
import { killLeftovers } from './leftovers.ts';
import { livingAmong, processTable, signalProcess } from './process-table.ts';
import { type Outcome, type RunRecord, readRecord, replaceFile } from './record.ts';

const SWEEP_MS = 500;
/** How long past the grace period a sidecar may take, before it counts as stuck. */
const SIDECAR_SLACK_MS = 10_000;
/** A sidecar reports its game's exit once it has tried for 2 s to store the game's last changes. */
const EXIT_REPORT_MS = 6000;

const SIDECAR_DIED: Outcome = { is: 'failed', why: 'The sidecar died, so the game was ended.' };
const SIDECAR_HUNG: Outcome = { is: 'failed', why: 'The game has ended, and its sidecar does not respond.' };
const REBOOTED: Outcome = { is: 'failed', why: 'The machine restarted while the game was running.' };

export interface Run {
  record: RunRecord;
  /** The sidecar and all that it started have gone. */
  hasEnded: boolean;
  /** Set once it is told to stop: when to stop waiting for the sidecar, in monotonic time. */
  killAtMs?: number;
  /** It was adopted, and its sidecar has yet to confirm that it holds no changes. */
  isUnsettled?: boolean;
  /** When its game was first seen to be gone, with no word of that from the sidecar. */
  gameGoneAtMs?: number;
  /** The latest check. Checks of one run never overlap. */
  checking?: Promise<void>;
}

export interface SupervisorOptions {
  readonly dataDir: string;
  readonly clock: Clock;
  readonly log: Log;
}

/** Keeps the records in a data folder true to the processes that they name, whoever started those. */
export class Supervisor {
  readonly #options: SupervisorOptions;
  readonly #onChange: (run: Run, isRemoved: boolean) => void;
  /** By the name of the record's file. */
  readonly #runs = new Map<string, Run>();
  #boot = '';

  constructor(options: SupervisorOptions, onChange: (run: Run, isRemoved: boolean) => void) {
    this.#options = options;
    this.#onChange = onChange;
  }

  get boot(): string {
    return this.#boot;
  }

  get(server: ObjectRef): Run | undefined {
    return this.#runs.get(`${fileNameOf(server)}.json`);
  }

  runs(): Run[] {
    return [...this.#runs.values()];
  }

  /** Adopts every recorded run, learns what happened to it meanwhile, and keeps watch until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    const { dataDir, log } = this.#options;
    const folder = recordsFolder(dataDir);
    this.#boot = await processTable.boot();
    await mkdir(folder, PRIVATE_FOLDER);

    // One watch and one timer serve all games. The watch only hastens news that a sweep would bring.
    const warn = (err: unknown) => log.warn({ err }, 'Cannot watch the records of games; exits are noticed later');
    try {
      watch(folder, { signal }, (_, file) => this.#checkSoon(this.#runs.get(file ?? ''))).on('error', warn);
    } catch (error) {
      warn(error);
    }

    for (const file of await readdir(folder)) {
      if (!file.endsWith('.json')) continue;
      const record = await readRecord(join(folder, file));
      if (record) this.#runs.set(file, { record, hasEnded: false });
      else await rm(join(folder, file));
    }
    const runs = this.runs();
    const living = await this.#livingSidecars(runs);
    for (const run of runs) {
      await this.#reread(run);
      // A process that cannot be killed yet must not hold up the start, so only the outcome is awaited.
      if (!living.has(run)) this.#noteDeath(run);
    }
    void this.#sweepUntil(signal);
  }

  /**
   * Has each adopted sidecar store what its game asked for while the API was away. Resolves once all have, or a moment
   * has passed. The others stay unsettled, and are asked until they have.
   */
  async settle(signal: AbortSignal): Promise<void> {
    const runs = this.runs().filter(({ record }) => !record.outcome);
    await Promise.all(runs.map((run) => this.#settle(run, signal)));
  }

  async #settle(run: Run, signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    const { sdkPort } = run.record;
    // One that cannot be asked has written by then, since it tries every 2 s.
    if (sdkPort === undefined) return sleep(clock, FLUSH_PATIENCE_MS, signal);
    run.isUnsettled = (await askToFlush(sdkPort))?.hasChanges !== false;
    this.#onChange(run, false);
    if (!run.isUnsettled) return;
    void sleep(clock, SWEEP_MS, signal).then(async () => {
      if (!signal.aborted && !run.record.outcome) await this.#settle(run, signal);
    });
  }

  add(record: RunRecord): void {
    const run = { record, hasEnded: false };
    this.#runs.set(`${fileNameOf(record)}.json`, run);
    this.#onChange(run, false);
  }

  /** Looks at a run now, rather than at the next sweep. */
  check(server: ObjectRef): void {
    this.#checkSoon(this.get(server));
  }

  async stop(run: Run): Promise<void> {
    if (run.killAtMs !== undefined) return;
    await this.#signalSidecar(run, 'SIGTERM');
    run.killAtMs = this.#options.clock.monotonicMs() + run.record.graceMs + SIDECAR_SLACK_MS;
    this.#onChange(run, false);
    this.#checkSoon(run);
  }

  async #sweepUntil(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#options;
    while (!signal.aborted) {
      try {
        const runs = this.runs().filter((run) => !run.checking && (!run.hasEnded || run.killAtMs !== undefined));
        const living = await this.#livingSidecars(runs);
        for (const run of runs) {
          if (!living.has(run)) this.#checkSoon(run);
          else if (clock.monotonicMs() > (run.killAtMs ?? Infinity)) await this.#signalSidecar(run, 'SIGKILL');
        }
        await this.#endHungSidecars([...living]);
      } catch (err) {
        log.warn({ err }, 'Cannot look at the running games');
      }
      await sleep(clock, SWEEP_MS, signal);
    }
  }

  /** A sidecar is what reports its game's exit, so one that hangs would keep a dead game in use. */
  async #endHungSidecars(runs: readonly Run[]): Promise<void> {
    const nowMs = this.#options.clock.monotonicMs();
    const playing = runs.filter(({ record }) => !record.outcome);
    const games = new Map(playing.flatMap((run) => run.record.leaders.slice(0, 1).map((game) => [run, game] as const)));
    const living = await livingAmong([...games.values()]);
    for (const [run, game] of games) {
      if (living.has(game)) continue;
      run.gameGoneAtMs ??= nowMs;
      if (nowMs - run.gameGoneAtMs < EXIT_REPORT_MS) continue;
      await this.#reread(run);
      if (run.record.outcome) continue;
      run.record = { ...run.record, outcome: SIDECAR_HUNG };
      this.#onChange(run, false);
      await this.#signalSidecar(run, 'SIGKILL');
    }
  }

  #checkSoon(run: Run | undefined): void {
    if (!run) return;
    const checking = Promise.resolve(run.checking)
      .then(() => this.#check(run))
      .catch((err) => this.#options.log.warn({ err, server: keyOf(run.record) }, 'Cannot check on a game'))
      .finally(() => {
        if (run.checking === checking) run.checking = undefined;
      });
    run.checking = checking;
  }

  async #check(run: Run): Promise<void> {
    if (!run.hasEnded) {
      // Look before reading: the record of a sidecar that was already dead is its last word.
      const isLiving = await this.#isSidecarLiving(run);
      await this.#reread(run);
      if (isLiving) return;
      this.#noteDeath(run);
      await this.#clearUp(run);
    }
    if (run.killAtMs !== undefined && this.get(run.record) === run) await this.#remove(run);
  }

  async #reread(run: Run): Promise<void> {
    const known = run.record;
    const record = await readRecord(recordFile(this.#options.dataDir, known));
    if (record?.runId !== known.runId) return;
    run.record = { ...record, outcome: known.outcome ?? record.outcome };
    if (run.record.outcome !== known.outcome) this.#onChange(run, false);
  }

  #noteDeath(run: Run): void {
    if (run.record.outcome) return;
    run.record = { ...run.record, outcome: run.record.boot === this.#boot ? SIDECAR_DIED : REBOOTED };
    this.#onChange(run, false);
  }

  async #clearUp(run: Run): Promise<void> {
    const { dataDir, clock, log } = this.#options;
    const { record } = run;
    if (!record.isOver) {
      if (record.boot === this.#boot) {
        const groups = [...(await livingAmong(record.leaders)).keys()].map(({ pid }) => pid);
        await killLeftovers(record.runId, groups, clock);
      }
      // A full disk must not keep a run, and so the space that its logs take, from being removed.
      await replaceFile(recordFile(dataDir, record), { ...record, isOver: true }).catch((err) =>
        log.warn({ err, server: keyOf(record) }, 'Cannot record the end of a game'),
      );
    }
    run.hasEnded = true;
    this.#onChange(run, false);
  }

  async #remove(run: Run): Promise<void> {
    const file = recordFile(this.#options.dataDir, run.record);
    await Promise.all([file, `${file}.new`].map((path) => rm(path, { force: true })));
    this.#runs.delete(`${fileNameOf(run.record)}.json`);
    this.#onChange(run, true);
  }

  async #livingSidecars(runs: readonly Run[]): Promise<Set<Run>> {
    const sidecars = new Map(
      runs.filter(({ record }) => record.boot === this.#boot).map((run) => [run, run.record.sidecar]),
    );
    const living = await livingAmong([...sidecars.values()]);
    // A suspended sidecar would neither tell its game of an allocation nor notice that the game has hung.
    for (const { pid, isSuspended } of living.values()) if (isSuspended) signalProcess(pid, 'SIGCONT');
    return new Set([...sidecars].filter(([, id]) => living.has(id)).map(([run]) => run));
  }

  async #isSidecarLiving(run: Run): Promise<boolean> {
    return (await this.#livingSidecars([run])).has(run);
  }

  async #signalSidecar(run: Run, signal: NodeJS.Signals): Promise<void> {
    // Pids are reused. Without the start time and the boot, this could kill a stranger.
    if (await this.#isSidecarLiving(run)) signalProcess(run.record.sidecar.pid, signal);
  }
}

/** Changes nothing, and signals nothing. */
async function runningRecords(dataDir: string): Promise<RunRecord[]> {
  const folder = recordsFolder(dataDir);
  const boot = await processTable.boot();
  const records = [];
  for (const file of (await readdir(folder).catch(ifMissing)) ?? []) {
    const record = file.endsWith('.json') ? await readRecord(join(folder, file)) : undefined;
    if (record?.boot === boot && !record.outcome) records.push(record);
  }
  const living = await livingAmong(records.map(({ sidecar }) => sidecar));
  return records.filter(({ sidecar }) => living.has(sidecar));
}

export const countRunningGames = async (dataDir: string): Promise<number> => (await runningRecords(dataDir)).length;

export interface SidecarAnswer extends ObjectRef {
  readonly unstored: Unstored | 'noAnswer' | 'cannotBeAsked';
}

/** What each game that runs has asked for, and its sidecar cannot store. */
export async function askAllSidecars(dataDir: string): Promise<SidecarAnswer[]> {
  const begun = (await runningRecords(dataDir)).filter(({ leaders }) => leaders.length > 0);
  return Promise.all(
    begun.map(async ({ namespace, name, sdkPort }) => {
      const unstored = sdkPort === undefined ? 'cannotBeAsked' : ((await askToFlush(sdkPort)) ?? 'noAnswer');
      return { namespace, name, unstored };
    }),
  );
}

/** Ends every game of a data folder, gracefully, and says how many were running. Nothing else may be using the folder. */
export async function endAllGames(options: SupervisorOptions): Promise<number> {
  const watching = new AbortController();
  const supervisor = new Supervisor(options, () => {});
  try {
    await supervisor.start(watching.signal);
    const running = supervisor.runs().filter(({ record }) => !record.outcome).length;
    for (const run of supervisor.runs()) await supervisor.stop(run);
    while (supervisor.runs().length > 0) await sleep(options.clock, 20);
    return running;
  } finally {
    watching.abort();
  }
}
