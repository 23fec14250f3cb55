import type { AllocationRequest } from '../../domain/allocation/request.ts';
import { planShares, type Supplier, Suppliers } from '../../domain/autoscaler/demand.ts';
import { headroomOf } from '../../domain/autoscaler/rule.ts';
import { NO_SHARE, type Share } from '../../domain/autoscaler/situation.ts';
import { isSameJson } from '../../domain/helpers/equal.ts';
import { isDeleting } from '../../domain/objects/meta.ts';
import { WorkQueue } from '../../reconcile/queue.ts';
import type { AutoscalingContext } from './context.ts';
import type { Registry } from './registry.ts';
import type { Scaler } from './scaler.ts';

/** What is known of one namespace while its requests go unserved. */
interface Board {
  isStale: boolean;
  shares: ReadonlyMap<Scaler, Share>;
  /** Since the last look; one of each kind, by its selectors. */
  readonly unserved: Map<string, AllocationRequest>;
}

/** A storm of refusals is looked at this often. */
const GATHER_MS = 10;

/** Shares out the requests that found no server among the autoscaled Fleets, so that each counts once. */
export class DemandBoard {
  readonly #context: AutoscalingContext;
  readonly #registry: Registry;
  readonly #onChange: (scaler: Scaler) => void;
  readonly #boards = new Map<string, Board>();
  readonly #queue: WorkQueue;

  constructor(context: AutoscalingContext, registry: Registry, onChange: (scaler: Scaler) => void) {
    this.#context = context;
    this.#registry = registry;
    this.#onChange = onChange;
    this.#queue = new WorkQueue({ ...context, name: 'demand', concurrency: 8 }, async (namespace) => {
      this.#update(namespace);
    });
    context.demand.onChange((request) => {
      this.#open(request.namespace).unserved.set(JSON.stringify(request.selectors), request);
    }, context.signal);
  }

  /** For a change to a Fleet or to its policy, which may move requests to another Fleet. */
  touch(namespace: string): void {
    // Requests may have been waiting since before this process led.
    if (this.#boards.has(namespace) || this.#context.demand.waiting(namespace).length > 0) this.#open(namespace);
  }

  shareOf(scaler: Scaler): Share {
    const { namespace = '' } = scaler.autoscaler.metadata;
    this.#update(namespace);
    return this.#boards.get(namespace)?.shares.get(scaler) ?? NO_SHARE;
  }

  #open(namespace: string): Board {
    const board = this.#boards.get(namespace) ?? { isStale: true, shares: new Map(), unserved: new Map() };
    board.isStale = true;
    this.#boards.set(namespace, board);
    this.#queue.addAfter(namespace, GATHER_MS);
    return board;
  }

  #update(namespace: string): void {
    const board = this.#boards.get(namespace);
    if (!board?.isStale) return;
    const suppliers = new Suppliers(
      this.#registry.fleetKeysIn(namespace).flatMap((key) => this.#supplierOf(key) ?? []),
    );
    for (const request of board.unserved.values()) {
      const asked = [...suppliers.for(request)].find(({ headroom }) => headroom() > 0)?.scaler;
      asked?.noteAsked();
      if (asked?.isAsleep) this.#onChange(asked);
    }
    const lines = this.#context.demand.waiting(namespace);
    const shares = new Map([...planShares(lines, suppliers)].map(([{ scaler }, share]) => [scaler, share]));
    for (const [scaler, share] of shares) if (!isSameJson(share, board.shares.get(scaler))) this.#onChange(scaler);
    if (lines.length > 0) this.#boards.set(namespace, { isStale: false, shares, unserved: new Map() });
    else this.#boards.delete(namespace);
  }

  #supplierOf(fleetKey: string): (Supplier & { readonly scaler: Scaler }) | undefined {
    const scaler = this.#registry.inChargeOf(fleetKey) ?? this.#registry.ofFleet(fleetKey).find((s) => s.isAsleep);
    const fleet = scaler?.fleet;
    if (!scaler || !fleet || isDeleting(fleet)) return undefined;
    if (scaler.verdict?.is !== 'rule') return { scaler, fleet, headroom: () => Number.POSITIVE_INFINITY };
    const { rule } = scaler.verdict;
    let known: number | undefined;
    const headroom = () => (known ??= headroomOf(rule, fleet, this.#context.roster.totalsOf(fleet)));
    return { scaler, fleet, rule, headroom };
  }
}
