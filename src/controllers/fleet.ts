import { activeSetOf, type Build, inheritedFrom, NEW_BUILD, planRollout, toSetDraft } from '../domain/fleet/rollout.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import { isSameJson } from '../domain/helpers/equal.ts';
import { isDeleting, keyOf } from '../domain/objects/meta.ts';
import { SET_LABEL } from '../domain/objects/well-known.ts';
import { WorkQueue } from '../reconcile/queue.ts';
import type { Context } from './context.ts';

export const FLEET_CONTROLLER = 'fleet-controller';

/** Keeps one GameServerSet for each build of a Fleet, and moves the servers from old builds to the current one. */
export class FleetController {
  readonly queue: WorkQueue;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
    this.queue = new WorkQueue({ ...context, name: 'fleets', concurrency: 16 }, (key) => this.#reconcile(key));
    context.roster.onChange((_, fleetKey) => fleetKey && this.queue.add(fleetKey));
    context.fleets.follow((_, after) => after && this.queue.add(keyOf(after.metadata)), context.signal);
  }

  async #reconcile(key: string): Promise<undefined> {
    const { fleets, sets, roster } = this.#context;
    const fleet = fleets.getByKey(key);
    if (!fleet || isDeleting(fleet)) return;
    const all = roster.setsOf(fleet);
    const active = activeSetOf(fleet, all);
    const old = all.filter((set) => set !== active).reverse();
    const plan = planRollout(
      fleet,
      active ? this.#buildOf(active) : NEW_BUILD,
      old.map((set) => this.#buildOf(set)),
    );

    if (active) {
      await this.#resize(fleet, active, plan.active);
    } else {
      const created = await sets.create(toSetDraft(fleet, plan.active));
      this.#record(fleet, 'CreatingGameServerSet', `Created GameServerSet ${created.metadata.name}`);
    }
    for (const [index, set] of old.entries()) {
      if (isDeleting(set)) continue;
      if (set.spec.replicas > 0 || roster.crewOf(set).owned > 0) {
        await this.#resize(fleet, set, plan.old[index] ?? 0);
      } else {
        await this.#deleteIfEmpty(fleet, set);
      }
    }
  }

  async #deleteIfEmpty(fleet: Fleet, set: GameServerSet): Promise<void> {
    const { servers, sets, roster, signal } = this.#context;
    const { namespace, name, resourceVersion } = set.metadata;
    // The cache may be behind, and a set takes its servers with it, matches and all. See also StartGate.
    await servers.refreshAll({ namespace, labels: { matchLabels: { [SET_LABEL]: name } } });
    if (roster.crewOf(set).owned > 0 || signal.aborted) return;
    await sets.delete(set, { resourceVersion });
    this.#record(fleet, 'DeletingGameServerSet', `Deleted the empty GameServerSet ${name}`);
  }

  #buildOf(set: GameServerSet): Build {
    const { census, streak } = this.#context.roster.crewOf(set);
    const { replicas, ready, held } = census;
    return { wanted: set.spec.replicas, replicas, ready, held, isFailing: streak.why !== undefined };
  }

  async #resize(fleet: Fleet, set: GameServerSet, replicas: number): Promise<void> {
    const spec = { ...set.spec, replicas, ...inheritedFrom(fleet) };
    if (isSameJson(spec, set.spec)) return;
    const { name } = (await this.#context.sets.update({ ...set, spec })).metadata;
    if (replicas === set.spec.replicas) this.#record(fleet, 'UpdatingGameServerSet', `Updated GameServerSet ${name}`);
    else
      this.#record(
        fleet,
        'ScalingGameServerSet',
        `Scaled GameServerSet ${name} from ${set.spec.replicas} to ${replicas}`,
      );
  }

  #record(fleet: Fleet, reason: string, message: string): void {
    this.#context.events.record(fleet, { type: 'Normal', component: FLEET_CONTROLLER, reason, message });
  }
}
