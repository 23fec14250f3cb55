import type { FleetAutoscaler } from '../domain/autoscaler/schema.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { isSameJson } from '../domain/helpers/equal.ts';
import { obtain } from '../domain/helpers/maps.ts';
import { AUTOSCALERS, FLEETS, GAME_SERVERS, SETS } from '../domain/kinds.ts';
import { controllerOf } from '../domain/objects/meta.ts';
import { FLEET_LABEL } from '../domain/objects/well-known.ts';
import type { Store } from '../ports/store.ts';
import { Failures } from './failures.ts';
import { Mirror } from './mirror.ts';
import type { FleetView, Phase, ServerRow } from './protocol.ts';
import { phaseOf, toRemainsRow, toRollout, toRow } from './views.ts';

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
  readonly failures: Failures;
  readonly #namespace: string;
  readonly #servers: Mirror<GameServer>;
  readonly #fleets: Mirror<Fleet>;
  readonly #sets: Mirror<GameServerSet>;
  readonly #autoscalers: Mirror<FleetAutoscaler>;
  /** By the Fleet's name. */
  readonly #counts = new Map<string, Counts>();
  readonly #readers = new Set<Set<string>>();

  constructor(store: Store, namespace: string, signal: AbortSignal) {
    this.#namespace = namespace;
    this.#servers = new Mirror(GAME_SERVERS, store, { namespace }, withoutTemplate);
    this.#fleets = new Mirror(FLEETS, store, { namespace });
    this.#sets = new Mirror(SETS, store, { namespace });
    this.#autoscalers = new Mirror(AUTOSCALERS, store, { namespace });
    this.failures = new Failures(store, namespace, (name) => this.#announce(name), signal);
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

  find(name: string): GameServer | undefined {
    return this.#servers.get({ namespace: this.#namespace, name });
  }

  /** Gives a function that returns the rows which changed since it was last called: at first, all of them. */
  readChanges(signal: AbortSignal): () => { servers: ServerRow[]; removed: string[] } {
    const changed = this.failures.names();
    for (const { metadata } of this.#servers.values()) changed.add(metadata.name);
    const sent = new Set<string>();
    this.#readers.add(changed);
    signal.addEventListener('abort', () => this.#readers.delete(changed));
    return () => {
      const servers: ServerRow[] = [];
      const removed: string[] = [];
      for (const name of changed) {
        const row = this.#rowOf(name);
        if (row) {
          servers.push(row);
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
    const setsByOwner = new Map<string | undefined, GameServerSet[]>();
    for (const set of this.#sets.values()) {
      const owner = controllerOf(set.metadata)?.uid;
      obtain(setsByOwner, owner, () => []).push(set);
    }
    return Array.from(this.#fleets.values(), (fleet) => ({
      name: fleet.metadata.name,
      wanted: fleet.spec.replicas,
      counts: { ...(this.#counts.get(fleet.metadata.name) ?? noCounts()) },
      autoscaler: autoscalers.get(fleet.metadata.name),
      rollout: toRollout(fleet, setsByOwner.get(fleet.metadata.uid) ?? []),
      conditions: (fleet.status?.conditions ?? []).filter(({ status }) => status === 'True'),
    })).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #rowOf(name: string): ServerRow | undefined {
    const server = this.find(name);
    if (server) return toRow(server);
    const remains = this.failures.find(name);
    return remains && toRemainsRow(remains);
  }

  #note(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before) this.#count(before, -1);
    if (after) this.#count(after, 1);
    const server = after ?? before;
    // Counters and lists change often, and are not in a row.
    if (!server || (before && after && isSameJson(toRow(before), toRow(after)))) return;
    const { name } = server.metadata;
    if (!after && phaseOf(server) === 'failed') this.failures.witness(server);
    else this.failures.forget(name);
    this.#announce(name);
  }

  #announce(name: string): void {
    for (const changed of this.#readers) changed.add(name);
  }

  #count(server: GameServer, sign: 1 | -1): void {
    const fleet = server.metadata.labels?.[FLEET_LABEL];
    if (!fleet) return;
    const counts = this.#counts.get(fleet) ?? noCounts();
    counts[phaseOf(server)] += sign;
    if (Object.values(counts).some(Boolean)) this.#counts.set(fleet, counts);
    else this.#counts.delete(fleet);
  }
}
