import { ignoring, messageOf } from '../domain/errors.ts';
import { runsBuildOf } from '../domain/fleet/rollout.ts';
import type { GameServerSet } from '../domain/fleet/schema.ts';
import { planSet, toServerDraft } from '../domain/fleet/set-plan.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { isFailed, isUnsettled, withStatus } from '../domain/gameserver/state.ts';
import { counted } from '../domain/helpers/counted.ts';
import { type Draft, keyOf } from '../domain/objects/meta.ts';
import type { Notice } from '../ports/events.ts';
import { inBatches, settleAll, WRITES_AT_ONCE } from '../reconcile/batches.ts';
import { WorkQueue } from '../reconcile/queue.ts';
import type { Context } from './context.ts';
import { fleetKeyOf } from './roster.ts';

const servers = (count: number) => counted(count, 'game server');

const mayBeShutDown = (server: GameServer) => isFailed(server.status.state) || !isUnsettled(server);

/** Keeps each GameServerSet at its size: creates, replaces what failed, and shuts down the surplus. */
export class SetController {
  readonly queue: WorkQueue;
  readonly #context: Context;
  /** By the set's template, so that its servers share all that they can in memory. */
  readonly #drafts = new WeakMap<GameServerSet['spec'], Draft<GameServer>>();

  /** `caughtUp` resolves once the stored servers agree with what runs. Until then, a Ready one may hold a match. */
  constructor(context: Context, caughtUp: Promise<unknown>) {
    this.#context = context;
    this.queue = new WorkQueue({ ...context, name: 'gameserversets', concurrency: 8 }, (key) =>
      caughtUp.then(() => this.#reconcile(key)),
    );
    context.roster.onChange((setKey) => this.queue.add(setKey));
    for (const { metadata } of context.sets.values()) this.queue.add(keyOf(metadata));
  }

  async #reconcile(key: string) {
    const { sets, fleets, roster, loads, clock } = this.#context;
    const set = sets.getByKey(key);
    if (!set) return;
    const { census, streak, shortlist } = roster.crewOf(set);
    const fleet = fleets.getByKey(fleetKeyOf(set) ?? '');
    const isRetiring = fleet !== undefined && !runsBuildOf(set, fleet);
    const plan = planSet(set, { census, loads, isRetiring, shortlist, nowMs: clock.nowMs() });

    if (plan.shutDown.length > 0) {
      // A long scale-down stops as soon as the set grows again.
      const isWanted = () => (sets.getByKey(key)?.spec.replicas ?? 0) <= set.spec.replicas;
      await this.#shutDown(set, plan.shutDown.filter(mayBeShutDown), isWanted);
    }
    const pauseMs = plan.create > 0 ? streak.pauseMs(clock.monotonicMs()) : 0;
    if (pauseMs > 0) return { againInMs: pauseMs };
    if (plan.create > 0) {
      streak.noteStarted();
      // Each new server queues the set again, so a large shortfall is filled a batch at a time.
      await this.#create(set, Math.min(plan.create, WRITES_AT_ONCE));
    }
    return plan.againInMs ? { againInMs: plan.againInMs } : undefined;
  }

  async #create(set: GameServerSet, count: number): Promise<void> {
    const draft = this.#drafts.get(set.spec) ?? toServerDraft(set);
    this.#drafts.set(set.spec, draft);
    const status = { ...draft.status, state: 'Creating' as const };
    // Ports go into the create, which saves a write. Without them, the GameServer controller takes it from there.
    const createOne = () =>
      this.#context.hostPorts.draw(draft.spec, (draw) =>
        this.#context.servers.create(draw.is === 'drawn' ? { ...draft, spec: draw.spec, status } : draft),
      );
    try {
      await settleAll(Array.from({ length: count }, createOne));
    } catch (error) {
      this.#record(set, 'Warning', 'FailedCreate', `Cannot create a game server: ${messageOf(error)}`);
      throw error;
    }
    this.#record(set, 'Normal', 'SuccessfulCreate', `Created ${servers(count)}`);
  }

  async #shutDown(set: GameServerSet, doomed: readonly GameServer[], isWanted: () => boolean): Promise<void> {
    const { dismissed } = this.#context.roster.crewOf(set);
    let count = 0;
    await inBatches(
      doomed,
      () => isWanted() && !this.#context.signal.aborted,
      async (server) => {
        dismissed.add(server.metadata.uid);
        // Guarded by the version that the plan saw, so it loses to an allocation. The winner queues the set again.
        const written = await this.#context.servers
          .update(withStatus(server, { state: 'Shutdown' }))
          .catch(ignoring('Conflict', 'NotFound'))
          .finally(() => dismissed.delete(server.metadata.uid));
        if (written) count++;
      },
    );
    if (count > 0) this.#record(set, 'Normal', 'SuccessfulDelete', `Shut down ${servers(count)}`);
  }

  #record(set: GameServerSet, type: Notice['type'], reason: string, message: string): void {
    this.#context.events.record(set, { type, component: 'gameserverset-controller', reason, message });
  }
}
