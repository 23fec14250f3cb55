import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { codeOf, ifMissing, RegattaError } from '../../domain/errors.ts';
import { keyOf, type ObjectRef } from '../../domain/objects/meta.ts';
import { sleep, systemClock } from '../../ports/clock.ts';
import type { GameLogs, LogQuery } from '../../ports/game-logs.ts';
import { logFolder, recordFile } from './folder.ts';
import { GAME_LOG, listSegments, NEWLINE, segmentFile } from './log-segments.ts';
import { readRecord } from './record.ts';

const FOLLOW_MS = 200;

interface Place {
  readonly segment: number;
  readonly offset: number;
}

/** Where the last `lines` lines start. */
async function findTail(folder: string, segments: readonly number[], lines: number): Promise<Place> {
  let left = lines;
  let isLastByte = true;
  for (const segment of segments.toReversed()) {
    const bytes = await readFile(segmentFile(folder, GAME_LOG, segment)).catch(ifMissing);
    if (!bytes?.length) continue;
    if (lines === 0) return { segment, offset: bytes.length };
    // A newline at the very end closes the last line, and opens no other.
    for (let at = bytes.length - (isLastByte ? 2 : 1); at >= 0; at--) {
      if (bytes[at] === NEWLINE && --left === 0) return { segment, offset: at + 1 };
    }
    isLastByte = false;
  }
  return { segment: 0, offset: 0 };
}

/** Yields what lies after a place, and returns the place reached. */
async function* readFrom(folder: string, from: Place): AsyncGenerator<Uint8Array, Place> {
  let place = from;
  // A file is complete before the next one exists, so nothing is missed by listing first.
  for (const segment of (await listSegments(folder, GAME_LOG).catch(ifMissing)) ?? []) {
    if (segment < place.segment) continue;
    let offset = segment === place.segment ? place.offset : 0;
    try {
      for await (const chunk of createReadStream(segmentFile(folder, GAME_LOG, segment), { start: offset })) {
        offset += chunk.length;
        yield chunk;
      }
    } catch (error) {
      ifMissing(error);
    }
    place = { segment, offset };
  }
  return place;
}

/** Reads the logs in the data folder. */
export class FileLogs implements GameLogs {
  readonly #dataDir: string;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  async open(server: ObjectRef, query: LogQuery, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const folder = logFolder(this.#dataDir, server);
    const segments = await listSegments(folder, GAME_LOG).catch((error) => {
      if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENAMETOOLONG') throw error;
      throw new RegattaError('NotFound', `No output is kept for a game server named ${keyOf(server)}.`);
    });
    const start =
      query.tailLines === undefined ? { segment: 0, offset: 0 } : await findTail(folder, segments, query.tailLines);
    return query.follow ? this.#follow(server, start, signal) : readFrom(folder, start);
  }

  async *#follow(server: ObjectRef, start: Place, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const current = () => readRecord(recordFile(this.#dataDir, server));
    const followed = await current();
    let place = start;
    // The record is read first: once it says that the run is over, all the output is there.
    for (let record = followed; !signal.aborted; record = await current()) {
      if (record && record.runId !== followed?.runId) return;
      place = yield* readFrom(logFolder(this.#dataDir, server), place);
      if (!record || record.isOver) return;
      await sleep(systemClock, FOLLOW_MS, signal);
    }
  }
}
