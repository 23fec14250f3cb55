import { mkdir, readdir, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import { sleep } from '../../ports/clock.ts';
import type { DriverOptions } from './driver.ts';
import { fileNameOf, logsFolder, PRIVATE_FOLDER } from './folder.ts';

export const KEEP_LOGS_MS = 24 * 60 * 60 * 1000;
export const KEEP_LOGS_BYTES = 256 * 1024 * 1024;
/** Each folder counts as at least this much, which bounds their number too. */
const LEAST_BYTES = 64 * 1024;
const PRUNE_MS = 60_000;

/** Makes each server's log folder, and keeps it for a bounded time and total size after the server has gone. */
export class LogArchive {
  readonly #options: DriverOptions;
  readonly #root: string;
  /** The folders of servers that have gone, oldest first. */
  readonly #closed = new Map<string, { readonly bytes: number; readonly closedAtMs: number }>();
  #bytes = 0;
  /** Names are reused, so changes are made in order. */
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor(options: DriverOptions) {
    this.#options = options;
    this.#root = logsFolder(options.dataDir);
  }

  /** Takes over the folders of all but the given servers, in the background. */
  async start(inUse: readonly ObjectRef[], signal: AbortSignal): Promise<void> {
    await mkdir(this.#root, PRIVATE_FOLDER);
    const open = new Set(inUse.map(fileNameOf));
    const entries = await readdir(this.#root, { withFileTypes: true });
    const names = entries.filter((entry) => entry.isDirectory() && !open.has(entry.name)).map(({ name }) => name);
    const dated = await Promise.all(
      names.map(async (name) => ({ name, closedAtMs: (await stat(join(this.#root, name))).mtimeMs })),
    );
    for (const { name, closedAtMs } of dated.sort((a, b) => a.closedAtMs - b.closedAtMs)) {
      this.#inBackground(() => this.#keep(name, closedAtMs));
    }
    void this.#pruneUntil(signal);
  }

  /** An empty folder for a new server, in place of any that an earlier one of its name left. A world's log goes on. */
  open(server: ObjectRef, isRestart = false): Promise<void> {
    const name = fileNameOf(server);
    return this.#inOrder(async () => {
      if (isRestart) this.#forget(name);
      else await this.#discard(name);
      await mkdir(join(this.#root, name), PRIVATE_FOLDER);
    });
  }

  close(server: ObjectRef): void {
    const name = fileNameOf(server);
    const now = new Date(this.#options.clock.nowMs());
    this.#inBackground(async () => {
      // The folder's own time tells the next start when it was closed.
      await utimes(join(this.#root, name), now, now);
      await this.#keep(name, now.getTime());
      await this.#prune();
    });
  }

  async #keep(name: string, closedAtMs: number): Promise<void> {
    const folder = join(this.#root, name);
    const files = await Promise.all((await readdir(folder)).map((file) => stat(join(folder, file))));
    const bytes = Math.max(
      LEAST_BYTES,
      files.reduce((sum, { size }) => sum + size, 0),
    );
    this.#forget(name);
    this.#closed.set(name, { bytes, closedAtMs });
    this.#bytes += bytes;
  }

  async #pruneUntil(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.#inBackground(() => this.#prune());
      await sleep(this.#options.clock, PRUNE_MS, signal);
    }
  }

  async #prune(): Promise<void> {
    const oldestMs = this.#options.clock.nowMs() - KEEP_LOGS_MS;
    for (const [name, { closedAtMs }] of this.#closed) {
      if (this.#bytes <= KEEP_LOGS_BYTES && closedAtMs > oldestMs) return;
      await this.#discard(name);
    }
  }

  async #discard(name: string): Promise<void> {
    this.#forget(name);
    await rm(join(this.#root, name), { recursive: true, force: true });
  }

  #forget(name: string): void {
    this.#bytes -= this.#closed.get(name)?.bytes ?? 0;
    this.#closed.delete(name);
  }

  #inOrder(change: () => Promise<void>): Promise<void> {
    const done = this.#lastChange.then(change);
    this.#lastChange = Promise.allSettled([done]).then(() => {});
    return done;
  }

  #inBackground(change: () => Promise<void>): void {
    this.#inOrder(change).catch((err) => this.#options.log.warn({ err }, 'Cannot tidy the logs of past games'));
  }
}
