// What the controller keeps for the people who operate a Fleet. No decision about a server reads any of it.
import * as z from 'zod';
import { setSpec } from '../fleet/schema.ts';
import type { Immutable, KubeObject } from '../objects/meta.ts';
import { int32 } from '../objects/schema.ts';

export const revisionSpec = z.strictObject({
  revision: int32,
  changeCause: z.string().optional(),
  template: setSpec.shape.template,
});

export const failureSpec = z.strictObject({
  state: z.string(),
  reason: z.string(),
  limit: z.string().optional(),
  nodeName: z.string().optional(),
  address: z.string().optional(),
  ports: z.array(z.strictObject({ name: z.string().optional(), port: int32 })).optional(),
  failedAtMs: z.int(),
});

export const logSpec = z.strictObject({ text: z.string() });

export const matchEventSpec = z.strictObject({
  receiver: z.strictObject({ namespace: z.string(), name: z.string() }),
  gameServerName: z.string(),
  body: z.string(),
  lastFailure: z.string().optional(),
});

/** One build that a Fleet has had. */
export interface FleetRevision extends KubeObject {
  readonly spec: Immutable<z.infer<typeof revisionSpec>>;
}

/** Why a server failed or which time limit ended its match. Named as the server was. */
export interface GameServerFailure extends KubeObject {
  readonly spec: Immutable<z.infer<typeof failureSpec>>;
}

/** A failed game's last output. It is a kind of its own because fewer people may read logs than Events. */
export interface GameServerLog extends KubeObject {
  readonly spec: Immutable<z.infer<typeof logSpec>>;
}

/** One `match.ended`, until its receiver has taken it. It is in no namespace, so that it outlasts its server's. */
export interface MatchEvent extends KubeObject {
  readonly spec: Immutable<z.infer<typeof matchEventSpec>>;
}
