import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, rm } from 'node:fs/promises';
import { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { keyOf } from '../../domain/objects/meta.ts';
import { SIDECAR_NODE_FLAGS } from '../../domain/objects/well-known.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import { logFolder, PRIVATE_FILE, recordFile } from './folder.ts';
import { identify } from './process-table.ts';
import { LAUNCH_FD, type Launch, type RunRecord, replaceFile } from './record.ts';

const LONGEST_LOAD_MS = 5000;

export type LaunchPlan = Omit<Launch, 'record'> & { readonly record: Omit<RunRecord, 'sidecar'> };

interface LaunchOwner {
  /** Asked last once the record is written, so no game starts that a later reader of the records would miss. */
  isWanted(): boolean;
  /** The run is on record, and the sidecar has been told what to start. */
  onLaunch(record: RunRecord): void;
  onExit(): void;
}

/**
 * Starts sidecars. A fork blocks the event loop and a loading sidecar takes a core, so forks are a turn of the loop
 * apart, and only as many sidecars load at once as there are cores.
 */
export class Launcher {
  readonly #sidecarFile: string;
  readonly #clock: Clock;
  readonly #lanes = Array.from({ length: availableParallelism() }, () => Promise.resolve());
  #lastFork = Promise.resolve();

  constructor(sidecarFile: string, clock: Clock) {
    this.#sidecarFile = sidecarFile;
    this.#clock = clock;
  }

  /** Resolves when the sidecar has loaded, or was no longer wanted. If it rejects, no game starts. */
  launch(plan: LaunchPlan, owner: LaunchOwner): Promise<void> {
    const launched = Promise.allSettled([this.#lanes.shift()]).then(() => this.#launchNow(plan, owner));
    this.#lanes.push(launched);
    return launched;
  }

  async #launchNow(plan: LaunchPlan, owner: LaunchOwner): Promise<void> {
    if (!owner.isWanted()) return;
    const { pid, pipe } = await this.#fork(plan, owner.onExit);
    // A sidecar does nothing until it has read its launch, and exits if the pipe closes first. So whenever this
    // process dies, there is either a record or no game.
    try {
      const sidecar = await identify(pid);
      if (!sidecar) throw new Error('it exited at once');
      const record = { ...plan.record, sidecar };
      const file = recordFile(plan.dataDir, record);
      await replaceFile(file, record);
      if (!owner.isWanted()) return await rm(file);
      pipe.end(JSON.stringify({ ...plan, record } satisfies Launch)).resume();
      owner.onLaunch(record);
    } finally {
      if (!pipe.writableEnded) pipe.destroy();
    }
    const closed = new AbortController();
    pipe.once('close', () => closed.abort());
    if (!pipe.closed) await sleep(this.#clock, LONGEST_LOAD_MS, closed.signal);
  }

  async #fork({ dataDir, record }: LaunchPlan, onExit: () => void): Promise<{ pid: number; pipe: Socket }> {
    // Only Node's own last words go here; the sidecar keeps its log itself.
    const crashes = await open(join(logFolder(dataDir, record), 'sidecar-stderr.log'), 'a', PRIVATE_FILE.mode);
    try {
      this.#lastFork = this.#lastFork.then(() => nextTurn());
      await this.#lastFork;
      const child = spawn(process.execPath, [...SIDECAR_NODE_FLAGS, this.#sidecarFile, keyOf(record)], {
        // A session of its own, out of reach of Ctrl-C and of a closed terminal.
        detached: true,
        cwd: '/',
        env: { PATH: process.env.PATH },
        stdio: ['ignore', 'ignore', crashes.fd, 'pipe'],
      });
      await once(child, 'spawn');
      child.once('exit', onExit).unref();
      const pipe = child.stdio[LAUNCH_FD];
      if (!child.pid || !(pipe instanceof Socket)) throw new Error('The sidecar started without its pipe');
      // The pipe breaks only when the sidecar dies, which its exit reports.
      return { pid: child.pid, pipe: pipe.on('error', () => {}) };
    } finally {
      await crashes.close();
    }
  }
}
