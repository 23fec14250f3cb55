import type { ObjectRef } from '../domain/objects/meta.ts';

export interface LogQuery {
  readonly tailLines?: number;
  /** Keep reading until the game ends or the signal aborts. */
  readonly follow?: boolean;
}

/** What a game wrote to its standard output and error. */
export interface GameLogs {
  /** Rejects with `NotFound` if no output is kept under this server's name. */
  open(server: ObjectRef, query: LogQuery, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>>;
}
