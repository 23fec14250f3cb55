import type { ObjectRef } from '../objects/meta.ts';
import type { Delay } from './delay.ts';
import type { GameServer } from './schema.ts';
import { restartsOf } from './world.ts';

export type Phase =
  /** Not placed on a node yet. */
  | { readonly is: 'waiting' }
  /** Placed. The game is starting or running, and says through its sidecar when it is ready. */
  | { readonly is: 'running' }
  /** Placed and ready, with no sidecar to say so: a simulated game. */
  | { readonly is: 'ready' }
  /** The game ended cleanly. */
  | { readonly is: 'succeeded' }
  /** The game crashed, or was evicted or lost. `why` is a sentence for the server's owner. */
  | { readonly is: 'failed'; readonly why: string }
  /** The game could not be started, and never will be. `why` gives cause and remedy. */
  | { readonly is: 'refused'; readonly why: string };

/** What a runtime sees of one game server: its process or its Pod. Named as the GameServer is. */
export interface Workload extends ObjectRef {
  /** The uid of the GameServer that it was started for; names are reused. */
  readonly serverUid: string;
  /** Which run of a world it is. A runtime whose view can lag must say, so that no run is taken for the next. */
  readonly run?: number;
  readonly phase: Phase;
  /** Why its start is held up. */
  readonly delay?: Delay;
  /** For a game that has only that probe to say that it is ready. */
  readonly passesReadinessProbe?: boolean;
  readonly nodeName?: string;
  readonly podIps?: readonly string[];
  /** It has been told to end. */
  readonly isStopping: boolean;
  /** It ran while the store was away, and its sidecar has yet to say that all the game asked for is stored. */
  readonly isUnsettled?: boolean;
}

/** Not if it was started for an earlier server of that name, or for an earlier run of a world. */
export const isWorkloadOf = (workload: Workload | undefined, server: GameServer | undefined): boolean =>
  workload !== undefined &&
  workload.serverUid === server?.metadata.uid &&
  (workload.run === undefined || workload.run >= restartsOf(server));
