import type { ReceiverAddress } from '../domain/match/event.ts';
import type { ObjectRef } from '../domain/objects/meta.ts';

/** Signs and posts one event. Rejects, with a message for the operator, unless the receiver answers 2xx. */
export type PostEvent = (
  to: ReceiverAddress,
  event: { readonly id: string; readonly body: string },
  signal: AbortSignal,
) => Promise<void>;

export interface ReceiverStats {
  /** Its Secret. */
  readonly ref: ObjectRef;
  readonly counts: Readonly<Record<'delivered' | 'failed' | 'dropped', number>>;
  readonly pending: number;
  readonly oldestAgeMs: number;
}
