import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { keyOf } from '../../domain/objects/meta.ts';
import { SIDECAR_NODE_FLAGS } from '../../domain/objects/well-known.ts';
import type { Clock } from '../../ports/clock.ts';
import { logFolder, PRIVATE_FILE, recordFile } from './folder.ts';
import { identify } from './process-table.ts';
import { LAUNCH_FD, type Launch, type RunRecord, replaceFile } from './record.ts';

const LONGEST_LOAD_MS = 5000;

export type LaunchPlan = Omit<Launch, 'record'> & { readonly record: Omit<RunRecord, 'sidecar'> };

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

  /** Resolves once the run is on record. If it rejects, no game starts. */
  async launch(plan: LaunchPlan, onExit: () => void): Promise<RunRecord> {
    const ahead = this.#lanes.shift();
    let leave = () => {};
    this.#lanes.push(new Promise((resolve) => (leave = resolve)));
    await ahead;

    let pipe: Socket | undefined;
    try {
      const started = await this.#fork(plan, onExit);
      pipe = started.pipe;
      const sidecar = await identify(started.pid);
      if (!sidecar) throw new Error('The sidecar exited as soon as it started');
      // A sidecar does nothing until it has read its launch, and exits if the pipe closes first. So whenever this
      // process dies, there is either a record or no game.
      const record = { ...plan.record, sidecar };
      await replaceFile(recordFile(plan.dataDir, record), record);
      pipe.once('close', this.#clock.after(LONGEST_LOAD_MS, leave)).once('close', leave);
      pipe.end(JSON.stringify({ ...plan, record } satisfies Launch)).resume();
      return record;
    } catch (error) {
      pipe?.destroy();
      leave();
      throw error;
    }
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
