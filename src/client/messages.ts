// What a matchmaker asks for, and what it is given. The names are those of proto/allocation/allocation.proto.

/** Bounds are inclusive. A maximum of 0 means none. */
export interface Availability {
  minAvailable?: number;
  maxAvailable?: number;
}

export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist'; values?: string[] }[];
  /** `READY` unless given. */
  gameServerState?: 'READY' | 'ALLOCATED';
  counters?: Record<string, Availability & { minCount?: number; maxCount?: number }>;
  lists?: Record<string, Availability & { containsValue?: string }>;
  players?: Availability;
}

export interface AllocationRequest {
  /** `default` unless given. */
  namespace?: string;
  /** In order of preference. With none, any Ready server matches. */
  gameServerSelectors?: Selector[];
  scheduling?: 'Packed' | 'Distributed';
  priorities?: { type: 'Counter' | 'List'; key: string; order?: 'Ascending' | 'Descending' }[];
  /** Merged into the server's. */
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  counters?: Record<string, { action?: 'Increment' | 'Decrement'; amount?: number; capacity?: number }>;
  lists?: Record<string, { addValues?: string[]; deleteValues?: string[]; capacity?: number }>;
  multiClusterSetting?: { enabled: boolean; policySelector?: { matchLabels?: Record<string, string> } };
}

/** The server as the allocation left it. */
export interface AllocatedServer {
  gameServerName: string;
  address: string;
  addresses: { type: string; address: string }[];
  ports: { name: string; port: number }[];
  nodeName: string;
  /** `local`, or the `host:port` of the remote allocator that gave it. */
  source: string;
  metadata: { labels: Record<string, string>; annotations: Record<string, string> };
  counters: Record<string, { count: number; capacity: number }>;
  lists: Record<string, { values: string[]; capacity: number }>;
}

/** Where a match is placed, and how long it may last. A limit of `Infinity` lifts that of the server's template. */
export interface MatchOptions {
  /** For each player, the ping to each region in ms, as `measurePings` gives it. Turns multi-cluster allocation on. */
  pings?: readonly Record<string, number>[];
  /** Rules out the regions where any player's ping is worse. */
  maxLatencyMs?: number;
  /** Ends the match if the game has reported no player this long after the allocation. */
  noShowMs?: number;
  /** Ends it once the game has reported no players for this long. */
  idleMs?: number;
  /** Ends it this long after it began. */
  maxDurationMs?: number;
}

/** The result of an allocation will do. With only a server's name, whatever match is on it is meant. */
export interface MatchToRelease {
  /** `default` unless given. */
  namespace?: string;
  server: Pick<AllocatedServer, 'gameServerName'> & Partial<Pick<AllocatedServer, 'source' | 'metadata'>>;
}

export type AllocationResult =
  | { is: 'Allocated'; key: string; namespace: string; server: AllocatedServer; warnings: string[] }
  /** Nothing matches, and no server was taken. */
  | { is: 'UnAllocated'; key: string; why: string };
