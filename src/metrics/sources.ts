import type { FleetAutoscaler } from '../domain/autoscaler/schema.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import type { Node } from '../domain/objects/core.ts';
import type { Clock } from '../ports/clock.ts';
import type { Cache } from '../reconcile/cache.ts';

/** What the game metrics are read from while this process leads. */
export interface Sources {
  readonly servers: Cache<GameServer>;
  readonly sets: Cache<GameServerSet>;
  readonly fleets: Cache<Fleet>;
  readonly autoscalers: Cache<FleetAutoscaler>;
  readonly nodes: Cache<Node>;
  readonly clock: Clock;
  /** Aborts when it stops leading. */
  readonly signal: AbortSignal;
}
