// A log is a series of numbered files, of which the last two are kept. None is ever renamed, so a reader keeps its place.
import { type FileHandle, open, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { PRIVATE_FILE } from './folder.ts';

export const GAME_LOG = 'game';
export const SEGMENT_BYTES = 5 * 1024 * 1024;
export const NEWLINE = 0x0a;

export const segmentFile = (folder: string, log: string, index: number): string => join(folder, `${log}-${index}.log`);

/** The numbers of a log's files, oldest first. */
export const listSegments = async (folder: string, log: string): Promise<number[]> =>
  (await readdir(folder))
    .flatMap((file) => new RegExp(`^${log}-(\\d+)\\.log$`).exec(file)?.[1] ?? [])
    .map(Number)
    .sort((a, b) => a - b);

/** Never fails: what the disk will not take is dropped, since a full disk must not end a match. */
export function createLogWriter(folder: string, log: string, segmentBytes: number): Writable {
  let index = 0;
  let size = 0;
  let file: FileHandle | undefined;

  async function append(bytes: Buffer): Promise<void> {
    if (bytes.length === 0) return;
    if (!file) {
      await rm(segmentFile(folder, log, index - 2), { force: true });
      file = await open(segmentFile(folder, log, index), 'a', PRIVATE_FILE.mode);
    }
    size += (await file.write(bytes)).bytesWritten;
  }

  async function close(): Promise<void> {
    const full = file;
    file = undefined;
    await full?.close();
  }

  async function write(chunk: Buffer): Promise<void> {
    if (size + chunk.length <= segmentBytes) return append(chunk);
    // Finish the line, so that the next file starts with a whole one.
    const cut = chunk.indexOf(NEWLINE) + 1;
    await append(chunk.subarray(0, cut));
    index += 1;
    size = 0;
    await close();
    await append(chunk.subarray(cut));
  }

  const settle = (work: Promise<void>, done: () => void) => void Promise.allSettled([work]).then(() => done());
  /** After a world's restart, the log of its earlier runs is there. */
  async function resume(): Promise<void> {
    index = (await listSegments(folder, log)).at(-1) ?? 0;
    size = (await stat(segmentFile(folder, log, index))).size;
  }

  return new Writable({
    construct: (done) => settle(resume(), done),
    write: (chunk, _, done) => settle(write(chunk), done),
    final: (done) => settle(close(), done),
  });
}
