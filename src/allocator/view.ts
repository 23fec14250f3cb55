import type { StateCounts } from '../domain/allocation/explain.ts';
import { countedStateOf, isAvailable, isInScope } from '../domain/allocation/match.ts';
import type { ServerSelector } from '../domain/allocation/request.ts';
import type { NodeLoad, NodeLoads } from '../domain/gameserver/node-loads.ts';
import type { Compare } from '../domain/gameserver/priorities.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import type { State } from '../domain/gameserver/state.ts';
import { Heap } from './heap.ts';
import { compareLoads, isRandom, type Ordering, serverOrderOf } from './order.ts';

/** The available servers of one node, with the load that the node had when the group was last put in order. */
interface Group {
  readonly servers: Heap<GameServer>;
  load: NodeLoad;
}

/** The servers that one selector can take, kept in the order of taking, and a count of those that it cannot. */
export class View {
  readonly #selector: ServerSelector;
  readonly #loads: NodeLoads;
  readonly #isPacked: boolean;
  readonly #isRandom: boolean;
  readonly #compareServers: Compare<GameServer>;
  readonly #groupsByNode = new Map<string, Group>();
  readonly #groups: Heap<Group>;
  readonly #counts: Partial<Record<State, number>> = {};
  #loadsRevision: number;
  #size = 0;

  constructor(selector: ServerSelector, ordering: Ordering, loads: NodeLoads) {
    this.#selector = selector;
    this.#loads = loads;
    this.#loadsRevision = loads.revision;
    this.#isPacked = ordering.scheduling === 'Packed';
    this.#isRandom = isRandom(ordering);
    this.#compareServers = serverOrderOf(ordering);
    this.#groups = new Heap(
      (a, b) =>
        compareLoads(a.load, b.load) ||
        this.#compareServers(a.servers.at(0) as GameServer, b.servers.at(0) as GameServer),
    );
  }

  get counts(): StateCounts {
    return this.#counts;
  }

  add(server: GameServer): void {
    if (!this.#count(server, 1) || !isAvailable(server, this.#selector)) return;
    const node = this.#nodeOf(server);
    const group = this.#groupsByNode.get(node) ?? {
      servers: new Heap(this.#compareServers),
      load: this.#loads.of(node),
    };
    this.#groupsByNode.set(node, group);
    group.servers.put(server);
    this.#groups.put(group);
    this.#size++;
  }

  /** Takes the very object that was added. */
  remove(server: GameServer): void {
    if (!this.#count(server, -1)) return;
    const node = this.#nodeOf(server);
    const group = this.#groupsByNode.get(node);
    if (!group?.servers.delete(server)) return;
    this.#size--;
    if (group.servers.size > 0) {
      this.#groups.put(group);
    } else {
      this.#groups.delete(group);
      this.#groupsByNode.delete(node);
    }
  }

  first(random: () => number): GameServer | undefined {
    if (this.#isPacked) this.#catchUpWithLoads();
    return this.#groups.at(0)?.servers.at(this.#isRandom ? Math.floor(random() * this.#size) : 0);
  }

  #nodeOf({ status }: GameServer): string {
    return (this.#isPacked && status.nodeName) || '';
  }

  #count(server: GameServer, change: 1 | -1): boolean {
    if (!isInScope(server, this.#selector)) return false;
    const state = countedStateOf(server);
    this.#counts[state] = (this.#counts[state] ?? 0) + change;
    return true;
  }

  // Done on use, so that a change on a node costs nothing in the views that nobody is using.
  #catchUpWithLoads(): void {
    const changed = this.#loads.changedSince(this.#loadsRevision, this.#groupsByNode.size);
    for (const node of changed ?? this.#groupsByNode.keys()) {
      const group = this.#groupsByNode.get(node);
      const load = this.#loads.of(node);
      if (!group || group.load === load) continue;
      group.load = load;
      this.#groups.put(group);
    }
    this.#loadsRevision = this.#loads.revision;
  }
}
