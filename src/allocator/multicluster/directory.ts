import { messageOf, RegattaError } from '../../domain/errors.ts';
import { addTo, removeFrom } from '../../domain/helpers/maps.ts';
import { POLICIES, SECRETS } from '../../domain/kinds.ts';
import { readAddresses } from '../../domain/multicluster/addresses.ts';
import type { AllocationPolicy } from '../../domain/multicluster/schema.ts';
import { type LabelSelector, matchesLabels } from '../../domain/objects/selector.ts';
import type { Clock } from '../../ports/clock.ts';
import type { Remote, RemoteAddress, Remotes } from '../../ports/remotes.ts';
import type { Store } from '../../ports/store.ts';
import type { Cache } from '../../reconcile/cache.ts';

export interface DirectorySetup {
  readonly store: Store;
  readonly policies: Cache<AllocationPolicy>;
  readonly remotes: Remotes;
  readonly clock: Clock;
}

/** A cluster's endpoints in order, or why they cannot be called. */
type Addresses = readonly RemoteAddress[] | RegattaError;

/** Secrets are read, not watched, so that Regatta needs no right to list them. A changed one takes effect this soon. */
const SECRET_LIFETIME_MS = 2000;
/** Other regions matter most when this one's store is down, so after this long the last copy is used. */
const SECRET_PATIENCE_MS = 250;

/** Finds a request's policies, and the remotes that they name. */
export class Directory {
  readonly #setup: DirectorySetup;
  readonly #byNamespace = new Map<string, Set<AllocationPolicy>>();
  readonly #known = new WeakMap<
    AllocationPolicy,
    { readonly addresses: Promise<Addresses>; readonly readAtMs: number }
  >();

  constructor(setup: DirectorySetup) {
    this.#setup = setup;
    setup.policies.follow((before, after) => {
      const { namespace = '' } = ((after ?? before) as AllocationPolicy).metadata;
      if (before) removeFrom(this.#byNamespace, namespace, before);
      if (after) addTo(this.#byNamespace, namespace, after);
    });
  }

  async policiesFor(namespace: string, labels: LabelSelector): Promise<readonly AllocationPolicy[]> {
    const known = [...(this.#byNamespace.get(namespace) ?? [])].filter(({ metadata }) =>
      matchesLabels(metadata.labels, labels),
    );
    // One that was applied a moment ago may not be in the cache yet.
    return known.length > 0 ? known : (await this.#setup.store.list(POLICIES, { namespace, labels })).items;
  }

  /** The policy's endpoints in order, or why they cannot be called. */
  async reach(policy: AllocationPolicy): Promise<readonly Remote[] | RegattaError> {
    const { clock, remotes } = this.#setup;
    let known = this.#known.get(policy);
    if (!known || clock.monotonicMs() - known.readAtMs >= SECRET_LIFETIME_MS) {
      known = { addresses: this.#reread(policy, known?.addresses), readAtMs: clock.monotonicMs() };
      this.#known.set(policy, known);
    }
    const addresses = await known.addresses;
    if (!(addresses instanceof RegattaError)) return addresses.map((address) => remotes.at(address));
    this.#known.delete(policy);
    return addresses;
  }

  #reread(policy: AllocationPolicy, earlier: Promise<Addresses> | undefined): Promise<Addresses> {
    const reading = this.#read(policy, earlier);
    if (!earlier) return reading;
    return new Promise((resolve) => {
      const cancel = this.#setup.clock.after(SECRET_PATIENCE_MS, () => resolve(earlier));
      reading.then((addresses) => {
        cancel();
        resolve(addresses);
        // A slow store's answer counts from the next request on.
        this.#known.set(policy, { addresses: reading, readAtMs: this.#setup.clock.monotonicMs() });
      });
    });
  }

  #read(policy: AllocationPolicy, earlier: Promise<Addresses> | undefined): Promise<Addresses> {
    return readAddresses(policy, (ref) => this.#setup.store.get(SECRETS, ref)).then(
      (read) => (typeof read === 'string' ? new RegattaError('Misconfigured', read) : read),
      (error: unknown) =>
        earlier ?? new RegattaError('ServiceUnavailable', `cannot read its Secret: ${messageOf(error)}`),
    );
  }
}
