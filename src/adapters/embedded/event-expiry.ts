import { ignoring } from '../../domain/errors.ts';
import { EVENTS } from '../../domain/kinds.ts';
import type { Event } from '../../domain/objects/core.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import type { Store } from '../../ports/store.ts';

const LIFETIME_MS = 60 * 60_000;
const MAX_EVENTS = 10_000;
const SWEEP_EVERY_MS = 30_000;

/** Events last an hour. Beyond the most that are kept, the oldest go first, and Warnings last. */
export function planExpiry(events: readonly Event[], nowMs: number, maxEvents = MAX_EVENTS): Event[] {
  const aged = events.map((event) => ({
    event,
    // One that a wrong clock dated ahead would otherwise stay until then, and crowd out the true ones.
    ageMs: Math.abs(nowMs - Date.parse(event.lastTimestamp ?? event.metadata.creationTimestamp)),
    isWarning: Number(event.type === 'Warning'),
  }));
  const expired = aged.filter(({ ageMs }) => ageMs > LIFETIME_MS);
  const surplus = aged
    .filter(({ ageMs }) => !(ageMs > LIFETIME_MS))
    .sort((a, b) => b.isWarning - a.isWarning || a.ageMs - b.ageMs)
    .slice(maxEvents);
  return [...expired, ...surplus].map(({ event }) => event);
}

export async function expireEvents(setup: { store: Store; clock: Clock; log: Log; signal: AbortSignal }) {
  const { store, clock, log, signal } = setup;
  while (!signal.aborted) {
    try {
      const unwanted = planExpiry((await store.list(EVENTS)).items, clock.nowMs());
      await Promise.all(unwanted.map(({ metadata }) => store.delete(EVENTS, metadata).catch(ignoring('NotFound'))));
    } catch (err) {
      if (!signal.aborted) log.warn({ err }, 'Cannot delete old Events');
    }
    await sleep(clock, SWEEP_EVERY_MS, signal);
  }
}
