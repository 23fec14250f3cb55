// What the page and its server say to each other. Streams are JSON lines, and a frame holds only what changed.

/** GameServer states, in the groups that an operator thinks in. */
export const PHASES = ['allocated', 'reserved', 'ready', 'starting', 'failed', 'leaving'] as const;
export type Phase = (typeof PHASES)[number];

export const SAMPLE_MS = 2000;
export const HISTORY_MS = 300_000;
export const LOG_LINES = 1000;
export const LOG_CHARACTERS = 128 * 1024;
/** A stream is never quiet for longer, so that the page can tell a calm one from a dead one. */
export const HEARTBEAT_MS = 3000;

/** The state of a failed server that has been deleted. */
export const FAILED_AND_GONE = 'Failed, gone';

export type ServerRow = readonly [
  name: string,
  phase: Phase,
  state: string,
  fleet: string,
  address: string,
  node: string,
  /** When it was created; if it is `FAILED_AND_GONE`, when it failed. */
  sinceMs: number,
  labels: string,
  failure: string,
];

export interface FleetView {
  readonly name: string;
  readonly wanted: number;
  readonly counts: Readonly<Record<Phase, number>>;
  readonly autoscaler?: string;
  /** Present while servers of earlier builds remain. */
  readonly rollout?: { readonly updated: number; readonly total: number; readonly oldInUse: number };
  readonly conditions: readonly { readonly type: string; readonly message: string }[];
}

/** The allocation requests that were answered in one interval. */
export interface Sample {
  readonly endMs: number;
  readonly seconds: number;
  readonly allocated: number;
  readonly refusals: readonly (readonly [reason: string, count: number])[];
  readonly latency?: { readonly p50Ms: number; readonly p99Ms: number };
}

export interface Status {
  readonly url: string;
  readonly namespace: string;
  readonly isLoaded: boolean;
  /** Why the installation cannot be followed. */
  readonly outage?: string;
  /** Why there are no new samples. */
  readonly metricsProblem?: string;
  /** Why the failures from before the dashboard started are missing. */
  readonly failuresProblem?: string;
}

export interface OverviewFrame {
  readonly status?: Status;
  readonly fleets?: readonly FleetView[];
  readonly servers?: readonly ServerRow[];
  readonly removed?: readonly string[];
  readonly samples?: readonly Sample[];
}

export interface ServerDetail {
  /** Absent once the server is gone. */
  readonly uid?: string;
  readonly row: ServerRow;
  readonly ports: readonly { readonly name: string; readonly address: string; readonly protocol?: string }[];
  readonly counters: readonly { readonly name: string; readonly count: number; readonly capacity: number }[];
  readonly lists: readonly { readonly name: string; readonly values: readonly string[]; readonly capacity: number }[];
  readonly labels: readonly (readonly [key: string, value: string])[];
}

export interface EventView {
  readonly uid: string;
  readonly atMs: number;
  readonly isWarning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
}

export interface ServerFrame {
  readonly detail?: ServerDetail;
  readonly events?: { readonly items: readonly EventView[]; readonly problem?: string };
  /** `text` continues the log, or replaces it if `isFresh`. */
  readonly log?: { readonly text: string; readonly isFresh: boolean };
  /** Empty while the log is being followed; else why it is not. */
  readonly logNote?: string;
}

export interface Actions {
  readonly scale: { readonly request: { fleet: string; replicas: number }; readonly reply: object };
  readonly allocate: { readonly request: { fleet: string }; readonly reply: { name: string; where: string } };
  readonly 'shut-down': {
    readonly request: { name: string; uid: string; mayEndMatch: boolean };
    readonly reply: { outcome: 'ended' | 'inUse' };
  };
}
