import type { Allocator } from '../ports/allocator.ts';
import type { Clock } from '../ports/clock.ts';
import type { Remotes } from '../ports/remotes.ts';
import type { Store } from '../ports/store.ts';
import type { ReceiverStats } from '../ports/webhooks.ts';
import { observeAutoscalers } from './autoscalers.ts';
import { Catalog } from './catalog.ts';
import { observeDoor } from './door.ts';
import { expose, type Page } from './exposition.ts';
import { observeFleets } from './fleets.ts';
import { Health } from './health.ts';
import { observeNodes } from './nodes.ts';
import { Outcomes, observeAllocator } from './outcomes.ts';
import { observeQueues } from './queues.ts';
import { observeReceivers } from './receivers.ts';
import { observeRemotes } from './remotes.ts';
import { ServerMetrics } from './servers.ts';
import type { Sources } from './sources.ts';
import { observeStore } from './store.ts';

/** The metrics of one process. It hands each part that it runs to the method of that name, once, and uses the result. */
export class Metrics {
  readonly #catalog = new Catalog();
  readonly #outcomes = new Outcomes(this.#catalog);
  readonly health = new Health(this.#catalog);
  readonly #clock: Clock;
  readonly #httpCodeOf: (error: unknown) => number;
  #leading: AbortSignal | undefined;
  #readPage: (() => Promise<Page>) | undefined;

  constructor(clock: Clock, httpCodeOf: (error: unknown) => number) {
    this.#clock = clock;
    this.#httpCodeOf = httpCodeOf;
  }

  store(store: Store): Store {
    return observeStore(this.#catalog, this.#clock, store, this.#httpCodeOf);
  }

  writeLimit(read: () => number): void {
    this.#catalog.gauge('regatta_store_write_limit', 'Background writes that may be in flight.', (give) =>
      give(read()),
    );
  }

  remotes(remotes: Remotes): Remotes {
    return observeRemotes(this.#catalog, this.#clock, remotes);
  }

  door(allocator: Allocator) {
    return observeDoor(this.#catalog, this.#clock, this.#outcomes, allocator);
  }

  controlPlane(allocator: Allocator, waitingRoom: { readonly size: number }): Allocator {
    const catalog = this.#catalog;
    catalog.gauge('regatta_leader', '1 if this process runs the controllers.', (give) =>
      give(Number(this.#leading?.aborted === false)),
    );
    catalog.gauge('regatta_allocations_waiting', 'Requests waiting for a server.', (give) => give(waitingRoom.size));
    return observeAllocator(catalog, this.#clock, this.#outcomes, allocator);
  }

  /** Publishes the game metrics until the signal aborts. The result is for the controllers. */
  leader(sources: Sources) {
    this.#leading = sources.signal;
    const catalog = this.#catalog.until(sources.signal);
    new ServerMetrics(catalog, sources);
    observeFleets(catalog, sources);
    observeAutoscalers(catalog, sources);
    observeNodes(catalog, sources);
    return {
      observeQueue: observeQueues(catalog, this.#clock),
      observeReceivers: (read: () => readonly ReceiverStats[]) => observeReceivers(catalog, read),
    };
  }

  scrape(): Promise<Page> {
    this.#readPage ??= expose(this.#catalog);
    return this.#readPage();
  }
}
