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

export type AllocationResult =
  | { is: 'Allocated'; key: string; server: AllocatedServer; warnings: string[] }
  /** Nothing matches, and no server was taken. */
  | { is: 'UnAllocated'; key: string; why: string };
