import { readFile, rename, writeFile } from 'node:fs/promises';
import { ifMissing } from '../../domain/errors.ts';
import type { Phase } from '../../domain/gameserver/workload.ts';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import type { Program } from '../../domain/process/environment.ts';
import type { HostPort } from '../../domain/process/host-ports.ts';
import { PRIVATE_FILE } from './folder.ts';
import type { ProcessId } from './process-table.ts';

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

/**
 * It has one writer at a time: the runtime before the sidecar is told what to start, the sidecar while it lives, and
 * the runtime again afterwards.
 */
export interface RunRecord extends TaskRecord {
  readonly sidecar: ProcessId;
  /** The game and its companions. Each leads a process group. */
  readonly leaders: readonly ProcessId[];
  /** Where the sidecar serves the SDK over HTTP, from before the game starts. Those of release 0.1.0 do not say. */
  readonly sdkPort?: number;
}

/** What a sidecar reads from its pipe. It holds secrets, so it is never on disk, in arguments or in an environment. */
export interface Launch {
  readonly dataDir: string;
  readonly record: RunRecord;
  readonly token: string;
  readonly logLevel?: string;
  /** The game comes first. */
  readonly programs: readonly Program[];
}

/** The descriptor of that pipe. The sidecar closes it once the game has started. */
export const LAUNCH_FD = 3;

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
