import { matchesRequest } from '../domain/allocation/match.ts';
import type { AllocationRequest } from '../domain/allocation/request.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { type Term, TermIndex } from './terms.ts';

export interface Waiter {
  readonly arrival: number;
  readonly serve: () => void;
}

/** The waiters that have the same selectors, in order of arrival. */
export interface Line {
  readonly key: string;
  readonly request: AllocationRequest;
  /** Every server that fits has one of these. */
  readonly terms: readonly Term[];
  readonly waiters: Set<Waiter>;
  /** Those that have picked a server. They keep their place, in case that fails. */
  readonly busy: Set<Waiter>;
}

/** One namespace's lines, by term, so that a change to a server is not tested against every one of them. */
export class WaitingLines {
  readonly #lines = new Map<string, Line>();
  readonly #byTerm = new TermIndex<Line>();

  get isEmpty(): boolean {
    return this.#lines.size === 0;
  }

  values(): Iterable<Line> {
    return this.#lines.values();
  }

  join(request: AllocationRequest, waiter: Waiter): Line {
    const key = JSON.stringify(request.selectors);
    const line = this.#lines.get(key) ?? this.#open(key, request);
    line.waiters.add(waiter);
    return line;
  }

  leave(line: Line, waiter: Waiter): void {
    line.waiters.delete(waiter);
    line.busy.delete(waiter);
    if (line.waiters.size > 0) return;
    this.#lines.delete(line.key);
    for (const term of line.terms) this.#byTerm.delete(term, line);
  }

  /** Of the waiters that the server fits and that have picked none, the one that came first. */
  firstFor(server: GameServer): Waiter | undefined {
    let first: Waiter | undefined;
    this.#byTerm.forEachOf(server, ({ request, waiters, busy }) => {
      if (!matchesRequest(server, request)) return;
      for (const waiter of waiters) {
        if (busy.has(waiter)) continue;
        if (!first || waiter.arrival < first.arrival) first = waiter;
        break;
      }
    });
    return first;
  }

  #open(key: string, request: AllocationRequest): Line {
    // Under a match's own label, say, rather than its Fleet's.
    const terms = request.selectors.flatMap((selector) => this.#byTerm.quietestAnchorOf(selector));
    const line: Line = { key, request, terms, waiters: new Set(), busy: new Set() };
    this.#lines.set(key, line);
    for (const term of terms) this.#byTerm.add(term, line);
    return line;
  }
}
