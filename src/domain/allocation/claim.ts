import * as z from 'zod';
import type { Immutable, KubeObject } from '../objects/meta.ts';

const target = z.strictObject({
  /** A write to this server, guarded by this version, may have been sent. */
  server: z.strictObject({ namespace: z.string(), name: z.string(), resourceVersion: z.string() }).optional(),
  /**
   * The request may have been sent to this remote cluster, and may still be on its way until `inDoubtUntilMs`.
   * With a `selectorCount`, it had only so many of its selectors.
   */
  cluster: z.strictObject({ name: z.string(), inDoubtUntilMs: z.int(), selectorCount: z.int().optional() }).optional(),
  /** The JSON of the server that a remote gave, if that remote cannot be asked for it again. */
  answer: z.string().optional(),
});

export const claimSpec = target.extend({ fingerprint: z.string(), expiresAtMs: z.int() });

export type ClaimTarget = Immutable<z.infer<typeof target>>;

/** Where the latest try of a keyed request went. It is stored before the try is made, and named after the key. */
export interface AllocationClaim extends KubeObject {
  readonly spec: Immutable<z.infer<typeof claimSpec>>;
}
