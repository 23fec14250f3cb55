import type { ReceiverStats } from '../ports/webhooks.ts';
import type { Catalog } from './catalog.ts';

const labelsOf = ({ ref }: ReceiverStats) => ({ namespace: ref.namespace ?? '', secret: ref.name });

/** Receivers are named by servers' templates, which only their owners write. */
export function observeReceivers(catalog: Catalog, read: () => readonly ReceiverStats[]): void {
  catalog.counter('regatta_match_events_total', 'Tries to post a match event, and events given up.', (give) => {
    for (const receiver of read()) {
      for (const [outcome, count] of Object.entries(receiver.counts)) give(count, labelsOf(receiver), { outcome });
    }
  });
  catalog.gauge('regatta_match_events_pending', 'Match events that their receiver has yet to take.', (give) => {
    for (const receiver of read()) give(receiver.pending, labelsOf(receiver));
  });
  catalog.gauge('regatta_match_events_oldest_seconds', 'The age of the oldest pending match event.', (give) => {
    for (const receiver of read()) give(receiver.oldestAgeMs / 1000, labelsOf(receiver));
  });
}
