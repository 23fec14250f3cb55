// What the runtime and a process's sidecar tell each other.
import type { Program } from '../../domain/inputs/environment.ts';
import type { TaskRecord } from '../machine/record.ts';
import type { ProcessId } from './process-table.ts';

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
