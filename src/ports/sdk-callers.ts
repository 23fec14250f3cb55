export interface Connection {
  readonly remoteAddress?: string;
  readonly remotePort?: number;
  readonly localPort?: number;
}

export interface CallerFault {
  readonly why: string;
  /** False if nobody can tell who the caller was. */
  readonly isStranger: boolean;
}

/** Says why whoever opened a connection may not use this game's SDK, or nothing. */
export type CheckCaller = (connection: Connection) => Promise<CallerFault | undefined>;
