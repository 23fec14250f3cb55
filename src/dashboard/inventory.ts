import type { FleetAutoscaler } from '../domain/autoscaler/schema.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import { isSameTemplate } from '../domain/fleet/template.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { AUTOSCALERS, FLEETS, GAME_SERVERS, SETS } from '../domain/kinds.ts';
import { isSameJson } from '../domain/objects/equal.ts';
import { FLEET_LABEL, SET_LABEL } from '../domain/objects/well-known.ts';
import type { Store } from '../ports/store.ts';
import { Mirror } from './mirror.ts';
import type { FleetView, Phase, ServerRow } from './protocol.ts';
import { phaseOf, toRow } from './views.ts';

/** A Fleet replaces a failed server sooner than anyone could click on it, so the latest stay listed. */
const FAILURES_KEPT = 50;

type Counts = Record<Phase, number>;

const noCounts = (): Counts => ({ allocated: 0, reserved: 0, ready: 0, starting: 0, failed: 0, leaving: 0 });

/** The Pod template is most of a server, and the page shows none of it. */
const withoutTemplate = (server: GameServer): GameServer => ({
  ...server,
  spec: { ports: server.spec.ports, template: { spec: { containers: [] } } },
});

/** One namespace's Fleets and servers, kept current at a fixed cost for each change. */
export class Inventory {
  isLoaded = false;
  readonly #namespace: string;
  readonly #servers: Mirror<GameServer>;
  readonly #fleets: Mirror<Fleet>;
  readonly #sets: Mirror<GameServerSet>;
  readonly #autoscalers: Mirror<FleetAutoscaler>;
  readonly #failures = new Map<string, GameServer>();
  /** By the Fleet's name, then the set's. */
  readonly #counts = new Map<string, Map<string, Counts>>();
  readonly #readers = new Set<Set<string>>();

  constructor(store: Store, namespace: string, signal: AbortSignal) {
    this.#namespace = namespace;
    this.#servers = new Mirror(GAME_SERVERS, store, { namespace }, withoutTemplate);
    this.#fleets = new Mirror(FLEETS, store, { namespace });
    this.#sets = new Mirror(SETS, store, { namespace });
    this.#autoscalers = new Mirror(AUTOSCALERS, store, { namespace });
    this.#servers.onChange((before, after) => this.#note(before, after));
    // The page works for a user who may not read autoscalers.
    void this.#autoscalers.start(signal);
    void Promise.all([this.#servers, this.#fleets, this.#sets].map((mirror) => mirror.start(signal))).then(() => {
      this.isLoaded = true;
    });
  }

  get outage(): string | undefined {
    return this.#servers.problem ?? this.#fleets.problem ?? this.#sets.problem;
  }

  find(name: string): { server: GameServer; isGone: boolean } | undefined {
    const present = this.#servers.get({ namespace: this.#namespace, name });
    const server = present ?? this.#failures.get(name);
    return server && { server, isGone: !present };
  }

  /** Gives a function that returns the rows which changed since it was last called: at first, all of them. */
  readChanges(signal: AbortSignal): () => { servers: ServerRow[]; removed: string[] } {
    const changed = new Set(this.#failures.keys());
    for (const { metadata } of this.#servers.values()) changed.add(metadata.name);
    const sent = new Set<string>();
    this.#readers.add(changed);
    signal.addEventListener('abort', () => this.#readers.delete(changed));
    return () => {
      const servers: ServerRow[] = [];
      const removed: string[] = [];
      for (const name of changed) {
        const found = this.find(name);
        if (found) {
          servers.push(toRow(found.server, found.isGone));
          sent.add(name);
        } else if (sent.delete(name)) removed.push(name);
      }
      changed.clear();
      return { servers, removed };
    };
  }

  fleets(): FleetView[] {
    const autoscalers = new Map(
      Array.from(this.#autoscalers.values(), ({ spec, metadata }) => [spec.fleetName, metadata.name]),
    );
    return Array.from(this.#fleets.values(), (fleet) => ({
      name: fleet.metadata.name,
      wanted: fleet.spec.replicas,
      autoscaler: autoscalers.get(fleet.metadata.name),
      conditions: (fleet.status?.conditions ?? []).filter(({ status }) => status === 'True'),
      ...this.#totalsOf(fleet),
    })).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #totalsOf(fleet: Fleet): Pick<FleetView, 'counts' | 'rollout'> {
    const counts = noCounts();
    const rollout = { updated: 0, oldInUse: 0 };
    let old = 0;
    for (const [name, ofSet] of this.#counts.get(fleet.metadata.name) ?? []) {
      for (const phase of Object.keys(counts) as Phase[]) counts[phase] += ofSet[phase];
      const set = this.#sets.get({ namespace: this.#namespace, name });
      if (!set) continue;
      const inUse = ofSet.allocated + ofSet.reserved;
      if (isSameTemplate(set.spec.template, fleet.spec.template)) rollout.updated += inUse + ofSet.ready;
      else {
        old += inUse + ofSet.ready + ofSet.starting;
        rollout.oldInUse += inUse;
      }
    }
    return { counts, rollout: old > 0 ? rollout : undefined };
  }

  #note(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before) this.#count(before, -1);
    if (after) this.#count(after, 1);
    const server = after ?? before;
    // Counters and lists change often, and are not in a row.
    if (!server || (before && after && isSameJson(toRow(before), toRow(after)))) return;
    const { name } = server.metadata;
    this.#failures.delete(name);
    if (!after && phaseOf(server) === 'failed') this.#failures.set(name, server);
    this.#announce(name);
    const [oldest] = this.#failures.keys();
    if (oldest && this.#failures.size > FAILURES_KEPT) {
      this.#failures.delete(oldest);
      this.#announce(oldest);
    }
  }

  #announce(name: string): void {
    for (const changed of this.#readers) changed.add(name);
  }

  #count(server: GameServer, sign: 1 | -1): void {
    const { [FLEET_LABEL]: fleet, [SET_LABEL]: set = '' } = server.metadata.labels ?? {};
    if (!fleet) return;
    const sets = this.#counts.get(fleet) ?? new Map<string, Counts>();
    const counts = sets.get(set) ?? noCounts();
    counts[phaseOf(server)] += sign;
    if (Object.values(counts).some(Boolean)) sets.set(set, counts);
    else sets.delete(set);
    if (sets.size > 0) this.#counts.set(fleet, sets);
    else this.#counts.delete(fleet);
  }
}
