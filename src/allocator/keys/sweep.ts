import { KEY_LIFETIME_MS } from '../../domain/allocation/receipts.ts';
import { ignoring } from '../../domain/errors.ts';
import { CLAIMS } from '../../domain/kinds.ts';
import type { StringMap } from '../../domain/objects/meta.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import type { Store } from '../../ports/store.ts';
import { inBatches } from '../../reconcile/batches.ts';
import { expiryTimeOn } from './expiry-time.ts';

/** The minute in which a claim expires, so that the store can pick out the expired ones. */
const EXPIRY_LABEL = 'regatta.dev/expiry-minute';
const MINUTE_MS = 60_000;

const minuteOf = (epochMs: number): number => Math.floor(epochMs / MINUTE_MS);

export const expiryLabelsOf = (expiresAtMs: number): StringMap => ({ [EXPIRY_LABEL]: `${minuteOf(expiresAtMs)}` });

/** Deletes expired claims, once a minute, until the signal aborts. */
export async function sweepClaims(setup: { store: Store; clock: Clock; log: Log; signal: AbortSignal }): Promise<void> {
  const { store, clock, log, signal } = setup;
  const expiryTimeMs = expiryTimeOn(clock);
  for (await sleep(clock, MINUTE_MS, signal); !signal.aborted; await sleep(clock, MINUTE_MS, signal)) {
    const nowMs = expiryTimeMs();
    const values = Array.from({ length: KEY_LIFETIME_MS / MINUTE_MS + 2 }, (_, ahead) => `${minuteOf(nowMs) + ahead}`);
    try {
      const { items } = await store.list(CLAIMS, {
        labels: { matchExpressions: [{ key: EXPIRY_LABEL, operator: 'NotIn', values }] },
      });
      await inBatches(
        items.filter(({ spec }) => spec.expiresAtMs <= nowMs),
        () => !signal.aborted,
        ({ metadata }) =>
          store
            .delete(CLAIMS, metadata, { resourceVersion: metadata.resourceVersion })
            .catch(ignoring('NotFound', 'Conflict')),
      );
    } catch (err) {
      log.warn({ err }, 'Cannot delete expired allocation claims');
    }
  }
}
