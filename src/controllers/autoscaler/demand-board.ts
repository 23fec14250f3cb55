import type { AllocationRequest } from '../../domain/allocation/request.ts';
import { offerOf, planShares, type Supplier, Suppliers } from '../../domain/autoscaler/demand.ts';
import { headroomOf } from '../../domain/autoscaler/rule.ts';
import { NO_SHARE, type Share } from '../../domain/autoscaler/situation.ts';
import { isSameJson } from '../../domain/helpers/equal.ts';
import { isDeleting } from '../../domain/objects/meta.ts';
import { WorkQueue } from '../../reconcile/queue.ts';
import type { AutoscalingContext } from './context.ts';
import { LineGroups } from './line-groups.ts';
import type { Registry } from './registry.ts';
import type { Scaler } from './scaler.ts';

/** What is known of one namespace while its requests go unserved. */
interface Board {
  isStale: boolean;
  shares: ReadonlyMap<Scaler, Share>;
  /** Since the last look; one of each kind, by its selectors. */
  readonly unserved: Map<string, AllocationRequest>;
  groups: LineGroups;
  /** What the suppliers offered when the lines were grouped. */
  offers: unknown;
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
    context.demand.onChange((request, key) => {
      this.#open(request.namespace).unserved.set(key, request);
    }, context.signal);
  }

  /** For a change to a Fleet or to its policy, which may move requests to another Fleet. */
  touch(namespace: string): void {
    // Requests may have been waiting since before this process led.
    if (this.#boards.has(namespace) || this.#context.demand.linesIn(namespace).length > 0) this.#open(namespace);
  }

  shareOf(scaler: Scaler): Share {
    const { namespace = '' } = scaler.autoscaler.metadata;
    this.#update(namespace);
    return this.#boards.get(namespace)?.shares.get(scaler) ?? NO_SHARE;
  }

  #open(namespace: string): Board {
    const board = this.#boards.get(namespace) ?? {
      isStale: true,
      shares: new Map(),
      unserved: new Map(),
      groups: new LineGroups(),
      offers: undefined,
    };
    board.isStale = true;
    this.#boards.set(namespace, board);
    this.#queue.addAfter(namespace, GATHER_MS);
    return board;
  }

  #update(namespace: string): void {
    const board = this.#boards.get(namespace);
    if (!board?.isStale) return;
    const fleets = this.#registry.fleetKeysIn(namespace).flatMap((key) => this.#supplierOf(key) ?? []);
    const suppliers = new Suppliers(fleets);
    for (const request of board.unserved.values()) {
      const asked = [...suppliers.for(request)].find(({ headroom }) => headroom() > 0)?.scaler;
      asked?.noteAsked();
      if (asked?.isAsleep) this.#onChange(asked);
    }
    const { demand } = this.#context;
    const offers = fleets.map(offerOf);
    const [groups, keys] = isSameJson(offers, board.offers)
      ? [board.groups, board.unserved.keys()]
      : [new LineGroups(), demand.linesIn(namespace)];
    for (const key of keys) groups.set(key, demand.lineOf(namespace, key), suppliers);

    const shares = new Map([...planShares(groups.values(), suppliers)].map(([{ scaler }, share]) => [scaler, share]));
    for (const [scaler, share] of shares) if (!isSameJson(share, board.shares.get(scaler))) this.#onChange(scaler);
    if (groups.isEmpty) this.#boards.delete(namespace);
    else this.#boards.set(namespace, { isStale: false, shares, unserved: new Map(), groups, offers });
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
