import type { StateCounts } from '../domain/allocation/explain.ts';
import { scopeOf } from '../domain/allocation/match.ts';
import type { ServerSelector } from '../domain/allocation/request.ts';
import type { NodeLoads } from '../domain/gameserver/node-loads.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { addTo, removeFrom } from '../domain/maps.ts';
import type { Ordering } from './order.ts';
import { Scan } from './scan.ts';
import { anchorsOf, hasSameTerms, termsOf } from './terms.ts';
import { View } from './view.ts';

interface Slot {
  server: GameServer;
}

interface KeptView {
  readonly view: View;
  readonly anchor: readonly string[];
  /** The number of changes that it has followed since it was last used. */
  idleChanges: number;
  readonly key: string;
}

/** A selector that reaches no more servers than this is answered by looking at them all. */
const SCAN_LIMIT = 16;
const MAX_VIEWS = 4096;
/** Each change to a server is applied to every view under its terms, so this bounds both that work and their memory. */
const MAX_VIEWS_PER_TERM = 64;
const MIN_IDLE_CHANGES = 10_000;

const NO_TERMS: ReadonlySet<string> = new Set();
const UNORDERED: Ordering = { scheduling: 'Distributed' };

const viewKeyOf = (selector: ServerSelector, { scheduling, priorities }: Ordering): string =>
  JSON.stringify([selector, scheduling, priorities]);

/**
 * The servers of one namespace, by term, with a view for each selector in use. The first request with a selector scans
 * its servers and the second pays for its view. Later ones, and each change to a server, cost the same however many
 * servers there are.
 */
export class NamespaceIndex {
  readonly #loads: NodeLoads;
  readonly #slots = new Map<string, Slot>();
  /** Most terms of a busy Fleet, such as a match id, belong to one server, which needs no Set. */
  readonly #postings = new Map<string, Slot | Set<Slot>>();
  /** Least recently used first. */
  readonly #views = new Map<string, KeptView>();
  readonly #viewsByTerm = new Map<string, Set<KeptView>>();
  /** Selectors that hold a player's rating or id never come again, and their views would only slow every change. */
  readonly #usedOnce = new Set<string>();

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

    const isSame = before && after && hasSameTerms(before, after);
    if (isSame && this.#views.size === 0) return;
    const oldTerms = before ? termsOf(before) : NO_TERMS;
    const newTerms = isSame ? oldTerms : after ? termsOf(after) : NO_TERMS;
    for (const term of oldTerms) {
      if (!newTerms.has(term)) this.#unpost(term, slot);
      for (const kept of this.#viewsByTerm.get(term) ?? []) kept.view.remove(before as GameServer);
    }
    for (const term of newTerms) {
      if (!oldTerms.has(term)) this.#post(term, slot);
      for (const kept of this.#viewsByTerm.get(term) ?? []) {
        kept.view.add(after as GameServer);
        // By now it has cost more to keep than it would to build again.
        if (++kept.idleChanges > MIN_IDLE_CHANGES + 4 * this.#slots.size) this.#drop(kept);
      }
    }
  }

  viewOf(selector: ServerSelector, ordering: Ordering): View | Scan {
    const key = viewKeyOf(selector, ordering);
    const kept = this.#views.get(key);
    if (kept) {
      kept.idleChanges = 0;
      this.#views.delete(key);
      this.#views.set(key, kept);
      return kept.view;
    }
    const reachOf = (anchor: string[]) => anchor.reduce((sum, term) => sum + this.#countUnder(term), 0);
    const anchor = anchorsOf(selector).reduce((best, other) => (reachOf(other) < reachOf(best) ? other : best));
    const servers = this.#serversUnder(anchor);
    if (servers.length <= SCAN_LIMIT || this.#isFirstUse(key))
      return new Scan(servers, selector, ordering, this.#loads);
    const view = new View(selector, ordering, this.#loads);
    for (const server of servers) view.add(server);
    this.#keep({ key, view, anchor, idleChanges: 0 });
    return view;
  }

  /** The states of the servers in a selector's scope. Selectors that differ only in their bounds share the count. */
  countsOf(selector: ServerSelector, ordering: Ordering): StateCounts {
    return (this.#views.get(viewKeyOf(selector, ordering))?.view ?? this.viewOf(scopeOf(selector), UNORDERED)).counts;
  }

  #isFirstUse(key: string): boolean {
    if (this.#usedOnce.delete(key)) return false;
    if (this.#usedOnce.size >= MAX_VIEWS) this.#usedOnce.clear();
    this.#usedOnce.add(key);
    return true;
  }

  #serversUnder(anchor: readonly string[]): GameServer[] {
    const servers: GameServer[] = [];
    for (const term of anchor) {
      const posting = this.#postings.get(term);
      for (const { server } of posting instanceof Set ? posting : posting ? [posting] : []) servers.push(server);
    }
    return servers;
  }

  #keep(kept: KeptView): void {
    const [leastUsed] = this.#views.values();
    if (leastUsed && this.#views.size >= MAX_VIEWS) this.#drop(leastUsed);
    for (const term of kept.anchor) {
      const others = this.#viewsByTerm.get(term);
      if (others && others.size >= MAX_VIEWS_PER_TERM) {
        this.#drop([...others].reduce((idlest, other) => (other.idleChanges > idlest.idleChanges ? other : idlest)));
      }
      addTo(this.#viewsByTerm, term, kept);
    }
    this.#views.set(kept.key, kept);
  }

  #drop(kept: KeptView): void {
    this.#views.delete(kept.key);
    for (const term of kept.anchor) removeFrom(this.#viewsByTerm, term, kept);
  }

  #countUnder(term: string): number {
    const posting = this.#postings.get(term);
    return posting instanceof Set ? posting.size : Number(posting !== undefined);
  }

  #post(term: string, slot: Slot): void {
    const posting = this.#postings.get(term);
    if (posting instanceof Set) posting.add(slot);
    else this.#postings.set(term, posting ? new Set([posting, slot]) : slot);
  }

  #unpost(term: string, slot: Slot): void {
    const posting = this.#postings.get(term);
    if (!(posting instanceof Set) || (posting.delete(slot) && posting.size === 0)) this.#postings.delete(term);
  }
}
