import type { StateCounts } from '../domain/allocation/explain.ts';
import { countedStateOf, isAvailable, isInScope } from '../domain/allocation/match.ts';
import type { ServerSelector } from '../domain/allocation/request.ts';
import type { NodeLoads } from '../domain/gameserver/node-loads.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import type { State } from '../domain/gameserver/state.ts';
import { compareLoads, isRandom, type Ordering, serverOrderOf } from './order.ts';

/** Gives a view's answers by looking at each server, which is cheaper for a selector that is used only once. */
export class Scan {
  readonly #servers: readonly GameServer[];
  readonly #selector: ServerSelector;
  readonly #ordering: Ordering;
  readonly #loads: NodeLoads;

  constructor(servers: readonly GameServer[], selector: ServerSelector, ordering: Ordering, loads: NodeLoads) {
    this.#servers = servers;
    this.#selector = selector;
    this.#ordering = ordering;
    this.#loads = loads;
  }

  get counts(): StateCounts {
    const counts: Partial<Record<State, number>> = {};
    for (const server of this.#servers) {
      if (!isInScope(server, this.#selector)) continue;
      const state = countedStateOf(server);
      counts[state] = (counts[state] ?? 0) + 1;
    }
    return counts;
  }

  first(random: () => number): GameServer | undefined {
    const selector = this.#selector;
    const matches = this.#servers.filter((server) => isAvailable(server, selector) && isInScope(server, selector));
    if (matches.length === 0) return undefined;
    if (isRandom(this.#ordering)) return matches[Math.floor(random() * matches.length)];
    const isPacked = this.#ordering.scheduling === 'Packed';
    const loadOf = ({ status }: GameServer) => this.#loads.of(isPacked ? status.nodeName : undefined);
    const compare = serverOrderOf(this.#ordering);
    return matches.reduce((best, other) =>
      (compareLoads(loadOf(other), loadOf(best)) || compare(other, best)) < 0 ? other : best,
    );
  }
}
