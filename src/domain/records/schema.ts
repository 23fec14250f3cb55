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
  nodeName: z.string().optional(),
  failedAtMs: z.int(),
});

export const logSpec = z.strictObject({ text: z.string() });

/** One build that a Fleet has had. */
export interface FleetRevision extends KubeObject {
  readonly spec: Immutable<z.infer<typeof revisionSpec>>;
}

/** Why a server failed. Named as the server was. */
export interface GameServerFailure extends KubeObject {
  readonly spec: Immutable<z.infer<typeof failureSpec>>;
}

/** A failed game's last output. It is a kind of its own because fewer people may read logs than Events. */
export interface GameServerLog extends KubeObject {
  readonly spec: Immutable<z.infer<typeof logSpec>>;
}
