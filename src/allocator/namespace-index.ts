import type { StateCounts } from '../domain/allocation/explain.ts';
import { type CountedState, countedStateOf, isInScope, matchesSelector } from '../domain/allocation/match.ts';
import type { ServerSelector } from '../domain/allocation/request.ts';
import { forEachTermOnlyIn, TermIndex } from '../domain/allocation/terms.ts';
import type { NodeLoads } from '../domain/gameserver/node-loads.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { type Condition, conditionsToCount, conditionsToTake } from './conditions.ts';
import { KeptViews } from './kept-views.ts';
import { isRandom, type Ordering, takingOrderOf } from './order.ts';
import { type Matches, type Shape, View } from './view.ts';

interface Slot {
  server: GameServer;
}

/** A term with no more servers than this is searched by looking at them all. */
const SCAN_LIMIT = 16;
const MIN_IDLE_CHANGES = 10_000;

const UNORDERED: Ordering = { scheduling: 'Distributed' };

const shapeKeyOf = ({ state, axes, ordering }: Shape): string =>
  JSON.stringify([state, axes.map(({ name }) => name), ordering.scheduling, ordering.priorities]);

function drawFrom(matches: readonly Matches[], random: () => number): GameServer | undefined {
  const total = matches.reduce((sum, { size }) => sum + size, 0);
  let place = total > 0 ? Math.floor(random() * total) : 0;
  for (const some of matches) {
    if (place < some.size) return some.at(place);
    place -= some.size;
  }
}

/**
 * The servers of one namespace, by term, with a view for each shape of selector in use. The first request of a shape
 * scans its servers, and the next few build its view. Later ones, whatever their values and bounds, and each change to
 * a server, cost about the same however many servers there are.
 */
export class NamespaceIndex {
  readonly #loads: NodeLoads;
  readonly #slots = new Map<string, Slot>();
  readonly #postings = new TermIndex<Slot>();
  readonly #views = new KeptViews();

  constructor(loads: NodeLoads) {
    this.#loads = loads;
  }

  get size(): number {
    return this.#slots.size;
  }

  get(name: string): GameServer | undefined {
    return this.#slots.get(name)?.server;
  }

  set(name: string, after: GameServer | undefined): void {
    const known = this.#slots.get(name);
    const before = known?.server;
    const slot = known ?? (after && { server: after });
    if (!slot || before === after) return;
    if (after) slot.server = after;
    if (!after) this.#slots.delete(name);
    else if (!known) this.#slots.set(name, slot);
    this.#loads.replace(before, after);

    if (before) {
      forEachTermOnlyIn(before, after, (term) => this.#postings.delete(term, slot));
      this.#views.remove(before);
    }
    if (after) {
      forEachTermOnlyIn(after, before, (term) => this.#postings.add(term, slot));
      // Past that many changes, an unused view has cost more to keep than it would to build again.
      this.#views.add(after, MIN_IDLE_CHANGES + 4 * this.#slots.size);
    }
  }

  /** The server that the selector would take, of those that meet the further condition if one is given. */
  first(
    selector: ServerSelector,
    ordering: Ordering,
    random: () => number,
    further?: Condition,
  ): GameServer | undefined {
    const conditions = conditionsToTake(selector);
    if (further) conditions.push(further);
    const { views, others } = this.#reach(selector, { state: selector.gameServerState, axes: conditions, ordering });
    const matches = others.filter((server) => matchesSelector(server, selector) && (!further || further.holds(server)));
    if (isRandom(ordering)) {
      const scanned = { size: matches.length, at: (place: number) => matches[place] };
      return drawFrom([scanned, ...views.flatMap((view) => view.all(conditions))], random);
    }
    for (const view of views) {
      const server = view.first(conditions);
      if (server) matches.push(server);
    }
    if (matches.length <= 1) return matches[0];
    const compare = takingOrderOf(ordering, this.#loads);
    return matches.reduce((best, other) => (compare(other, best) < 0 ? other : best));
  }

  /** Any server that matches and passes the test. It looks at them one by one. */
  find(selector: ServerSelector, passes: (server: GameServer) => boolean): GameServer | undefined {
    for (const term of this.#postings.quietestAnchorOf(selector)) {
      for (const { server } of this.#postings.under(term)) {
        if (matchesSelector(server, selector) && passes(server)) return server;
      }
    }
  }

  /** The states of the servers in a selector's scope. */
  countsOf(selector: ServerSelector): StateCounts {
    const conditions = conditionsToCount(selector);
    const { views, others } = this.#reach(selector, { axes: conditions, ordering: UNORDERED });
    const counts: Partial<Record<CountedState, number>> = {};
    const count = (server: GameServer, alike: number) => {
      const state = countedStateOf(server);
      counts[state] = (counts[state] ?? 0) + alike;
    };
    for (const server of others) if (isInScope(server, selector)) count(server, 1);
    for (const some of views.flatMap((view) => view.all(conditions))) count(some.at(0) as GameServer, some.size);
    return counts;
  }

  /** Each server that the selector could match is in exactly one of these views, or else among the others. */
  #reach(selector: ServerSelector, shape: Shape): { views: View[]; others: GameServer[] } {
    const shapeKey = shapeKeyOf(shape);
    const views: View[] = [];
    const others: GameServer[] = [];
    for (const term of this.#postings.quietestAnchorOf(selector)) {
      const servers = () => Array.from(this.#postings.under(term), ({ server }) => server);
      const build = () => new View(servers(), shape, this.#loads);
      const isLarge = this.#postings.countUnder(term) > SCAN_LIMIT;
      const view = isLarge ? this.#views.use(shapeKey + JSON.stringify(term), term, build) : undefined;
      if (view) views.push(view);
      for (const server of view?.buildOn() ?? servers()) others.push(server);
    }
    return { views, others };
  }
}
