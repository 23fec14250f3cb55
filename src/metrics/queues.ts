import { entryOf } from '../domain/helpers/maps.ts';
import type { Clock } from '../ports/clock.ts';
import type { QueueObserver } from '../reconcile/queue.ts';
import type { Catalog } from './catalog.ts';
import { AGONES_LATENCIES, Histogram } from './histogram.ts';

const AGONES_NAMES = {
  gameservers: 'agones.dev.GameServerController',
  gameserversets: 'agones.dev.GameServerSetController',
  fleets: 'agones.dev.FleetController',
  fleetautoscalers: 'autoscaling.agones.dev.FleetAutoscalerController',
};

class QueueRecord implements QueueObserver {
  readonly waits = new Histogram(AGONES_LATENCIES);
  readonly runs = new Histogram(AGONES_LATENCIES);
  added = 0;
  retries = 0;
  readonly #clock: Clock;
  readonly #addedMs = new Map<string, number>();
  readonly #startedMs = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get depth(): number {
    return this.#addedMs.size;
  }

  /** How long each key in progress has run, longest first. */
  runningSeconds(): number[] {
    const nowMs = this.#clock.monotonicMs();
    return [...this.#startedMs.values()].map((startedMs) => (nowMs - startedMs) / 1000);
  }

  onAdd(key: string): void {
    this.added++;
    this.#addedMs.set(key, this.#clock.monotonicMs());
  }

  onStart(key: string): void {
    const nowMs = this.#clock.monotonicMs();
    this.waits.observe((nowMs - (this.#addedMs.get(key) ?? nowMs)) / 1000);
    this.#addedMs.delete(key);
    this.#startedMs.set(key, nowMs);
  }

  onEnd(key: string, hasFailed: boolean): void {
    const nowMs = this.#clock.monotonicMs();
    this.runs.observe((nowMs - (this.#startedMs.get(key) ?? nowMs)) / 1000);
    this.#startedMs.delete(key);
    if (hasFailed) this.retries++;
  }
}

/** Gives each work queue its observer. */
export function observeQueues(catalog: Catalog, clock: Clock): (name: string) => QueueObserver {
  const queues = new Map<string, QueueRecord>();
  catalog.gauge('regatta_queue_depth', 'Objects waiting for a controller.', (give) => {
    for (const [queue, { depth }] of queues) give(depth, { queue });
  });

  const prefix = 'agones_k8s_client_workqueue';
  const each =
    <Value>(read: (record: QueueRecord) => Value) =>
    (give: (value: Value, labels: { queue_name: string }) => void) => {
      for (const [name, record] of queues) {
        give(read(record), { queue_name: entryOf(AGONES_NAMES, name) ?? `regatta.dev.${name}` });
      }
    };
  const depth = each((record) => record.depth);
  const added = each((record) => record.added);
  const retries = each((record) => record.retries);
  const waits = each((record) => record.waits);
  const runs = each((record) => record.runs);
  const longest = each((record) => record.runningSeconds()[0] ?? 0);
  const unfinished = each((record) => record.runningSeconds().reduce((sum, seconds) => sum + seconds, 0));
  catalog.gauge(`${prefix}_depth`, 'Objects waiting for a controller.', depth);
  catalog.counter(`${prefix}_items_total`, 'Objects added to the queue.', added);
  catalog.counter(`${prefix}_retries_total`, 'Runs that failed and will be repeated.', retries);
  catalog.histogram(`${prefix}_latency_seconds`, 'Time spent in the queue.', waits);
  catalog.histogram(`${prefix}_work_duration_seconds`, 'Length of a run.', runs);
  catalog.gauge(`${prefix}_longest_running_processor`, 'Seconds that the oldest run has taken so far.', longest);
  catalog.gauge(`${prefix}_unfinished_work_seconds`, 'Seconds that all runs in progress have taken.', unfinished);

  return (name) => {
    const record = new QueueRecord(clock);
    queues.set(name, record);
    return record;
  };
}
