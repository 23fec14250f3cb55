import { readFile, rename, writeFile } from 'node:fs/promises';
import { ifMissing } from '../../domain/errors.ts';
import type { Phase } from '../../domain/gameserver/workload.ts';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import type { HostPort } from '../../domain/process/host-ports.ts';
import { PRIVATE_FILE } from './folder.ts';

export type Outcome = Extract<Phase, { is: 'succeeded' | 'failed' | 'refused' }>;

export const REBOOTED: Outcome = { is: 'failed', why: 'The machine restarted while the game was running.' };

/** One run of a game server, on disk. Each driver adds what it needs to find the game again. */
export interface TaskRecord extends ObjectRef {
  readonly serverUid: string;
  readonly runId: string;
  readonly ports: readonly HostPort[];
  readonly graceMs: number;
  readonly boot: string;
  readonly outcome?: Outcome;
  /** Nothing of the game is left, and its log is complete. */
  readonly isOver?: boolean;
}

export interface ApiAddress {
  readonly url: string;
  readonly ca: string;
}

/** Readers see the old content or the new. Nothing is synced, because no process outlives a power cut. */
export async function replaceFile(file: string, content: object): Promise<void> {
  await writeFile(`${file}.new`, JSON.stringify(content), PRIVATE_FILE);
  await rename(`${file}.new`, file);
}

/** Nothing if the file is missing, or a power cut tore it. */
export async function readRecord<R extends TaskRecord = TaskRecord>(file: string): Promise<R | undefined> {
  const text = await readFile(file, 'utf8').catch(ifMissing);
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}
