import { KEY_LIFETIME_MS } from '../../domain/allocation/receipts.ts';
import type { Clock } from '../../ports/clock.ts';

/** Less than this is drift, or the time between two readings. */
const LEAST_JUMP_MS = 1000;

/** The wall time by which keys expire. It follows a forward jump only when the keys from before it have had their time. */
export function expiryTimeOn(clock: Clock, jumpedMs = 0): () => number {
  let readAtMs = clock.monotonicMs();
  let wallMs = clock.nowMs() - jumpedMs;
  return () => {
    const elapsedMs = clock.monotonicMs() - readAtMs;
    const nowMs = clock.nowMs();
    if (nowMs > wallMs + elapsedMs + LEAST_JUMP_MS && elapsedMs <= KEY_LIFETIME_MS) return wallMs + elapsedMs;
    readAtMs += elapsedMs;
    wallMs = nowMs;
    return nowMs;
  };
}
