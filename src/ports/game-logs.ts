import type { GameServer } from '../domain/gameserver/schema.ts';
import type { ObjectRef } from '../domain/objects/meta.ts';

export interface LogQuery {
  readonly tailLines?: number;
  /** Keep reading until the game ends or the signal aborts. */
  readonly follow?: boolean;
}

/** The end of a game's output, bounded in size. It rejects once the signal aborts. */
export type LastOutput = (server: GameServer, signal: AbortSignal) => Promise<string>;

/** What a game wrote to its standard output and error. */
export interface GameLogs {
  /** Rejects with `NotFound` if no output is kept under this server's name. */
  open(server: ObjectRef, query: LogQuery, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>>;
}
