import { isSameTemplate } from '../domain/fleet/template.ts';
import { addTo, removeFrom } from '../domain/helpers/maps.ts';
import { REVISIONS } from '../domain/kinds.ts';
import { controllerOf, isDeleting, keyOf } from '../domain/objects/meta.ts';
import { planHistory } from '../domain/records/history.ts';
import type { FleetRevision } from '../domain/records/schema.ts';
import type { Store } from '../ports/store.ts';
import { Cache } from '../reconcile/cache.ts';
import { WorkQueue } from '../reconcile/queue.ts';
import type { Context } from './context.ts';

const fleetUidOf = ({ metadata }: FleetRevision) => controllerOf(metadata)?.uid ?? '';

/** Records each build of a Fleet, beside the rollout and never ahead of it. */
export class HistoryController {
  readonly #queue: WorkQueue;
  readonly #context: Context;
  readonly #revisions: Cache<FleetRevision>;
  readonly #byFleetUid = new Map<string, Set<FleetRevision>>();

  constructor(context: Context & { readonly store: Store }) {
    this.#context = context;
    this.#revisions = new Cache(REVISIONS, context);
    this.#queue = new WorkQueue({ ...context, name: 'history', concurrency: 2 }, (key) => this.#reconcile(key));
  }

  async start(): Promise<void> {
    const { fleets, signal } = this.#context;
    this.#revisions.onChange((before, after) => {
      if (before) removeFrom(this.#byFleetUid, fleetUidOf(before), before);
      if (after) addTo(this.#byFleetUid, fleetUidOf(after), after);
    });
    await this.#revisions.start(signal);
    if (signal.aborted) return;
    fleets.follow((before, after) => {
      if (!after || before?.metadata.generation === after.metadata.generation) return;
      if (!before || !isSameTemplate(before.spec.template, after.spec.template)) this.#queue.add(keyOf(after.metadata));
    }, signal);
  }

  async #reconcile(key: string): Promise<undefined> {
    const fleet = this.#context.fleets.getByKey(key);
    if (!fleet || isDeleting(fleet)) return;
    const { add, remove } = planHistory(fleet, this.#byFleetUid.get(fleet.metadata.uid) ?? []);
    if (add) await this.#revisions.create(add);
    for (const revision of remove) await this.#revisions.delete(revision);
  }
}
