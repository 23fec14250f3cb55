import { randomUUID } from 'node:crypto';
import { NO_CLUSTER_SERVED, NOTHING_MATCHES } from '../../domain/allocation/explain.ts';
import type { AllocationOutcome, AllocationRequest } from '../../domain/allocation/request.ts';
import { hasReason, RegattaError } from '../../domain/errors.ts';
import {
  clusterNameOf,
  describePolicy,
  endpointsOf,
  namespaceOf,
  orderClusters,
} from '../../domain/multicluster/order.ts';
import type { AllocationPolicy } from '../../domain/multicluster/schema.ts';
import { MAX_WAITING } from '../../domain/overload.ts';
import type { Caller } from '../../ports/allocator.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Events } from '../../ports/events.ts';
import type { Log } from '../../ports/log.ts';
import type { Remote, RemoteOutcome } from '../../ports/remotes.ts';
import type { Claim } from '../keys/claim.ts';
import type { Serve } from '../keys/keyed.ts';
import { COMPONENT, checkPresent } from '../local.ts';
import { DEADLINE_MARGIN_MS } from '../waiting-room.ts';
import type { Directory } from './directory.ts';
import { type Forwarding, forward, forwardAgain, type RemoteTimeouts } from './forward.ts';

export interface RouterSetup {
  readonly directory: Directory;
  readonly serveHere: Serve;
  /** The routes that may wait. */
  readonly waiting: Set<Route>;
  readonly remoteTimeouts?: Partial<RemoteTimeouts>;
  readonly events: Events;
  readonly clock: Clock;
  readonly log: Log;
  readonly random: () => number;
}

type Result = RemoteOutcome | { readonly is: 'Misconfigured'; readonly why: string };

/** While a request waits at its first cluster, the others are asked again this often. */
const ROUND_MS = 1000;
/** Waiting ends this long before the deadline, so that the refusals of distant clusters still arrive. */
const LAST_ROUND_MS = 1000;

/** One multi-cluster request, from its first cluster to its answer. */
export class Route {
  readonly #setup: RouterSetup;
  readonly #request: AllocationRequest;
  readonly #caller: Caller;
  readonly #claim: Claim | undefined;
  /** Never the caller's own key: a cluster may be its own remote, where that key is taken by this very request. */
  readonly #forwardedKey: string;

  constructor(setup: RouterSetup, request: AllocationRequest, caller: Caller, claim: Claim | undefined) {
    this.#setup = setup;
    this.#request = request;
    this.#caller = caller;
    this.#claim = claim;
    this.#forwardedKey = claim?.receipt.id ?? randomUUID();
  }

  async follow(): Promise<AllocationOutcome> {
    const { directory, waiting, random } = this.#setup;
    const { namespace, policySelector = {}, waitMs = 0 } = this.#request;
    const policies = await directory.policiesFor(namespace, policySelector);
    const earlier = await this.#resume(policies);
    if (earlier) return earlier;
    const clusters = orderClusters(policies, random);
    if (clusters.length === 0) {
      const lack = policies.length > 0 ? 'every matching one has weight 0' : 'none matches the policySelector';
      throw new RegattaError(
        'Misconfigured',
        `multi-cluster allocation needs a GameServerAllocationPolicy in namespace "${namespace}", and ${lack}`,
      );
    }

    if (waitMs === 0 || waiting.size >= MAX_WAITING) return this.#goRound(clusters, 0);
    const remainingMs = this.#caller.remainingMs();
    waiting.add(this);
    return this.#goRound(clusters, Math.min(waitMs, Math.max(remainingMs - LAST_ROUND_MS, remainingMs / 2))).finally(
      () => waiting.delete(this),
    );
  }

  /** Asks every cluster, again and again until the wait is over. */
  async #goRound(clusters: readonly AllocationPolicy[], waitMs: number): Promise<AllocationOutcome> {
    const { clock } = this.#setup;
    const endMs = clock.monotonicMs() + waitMs;
    for (let round = 0; ; round++) {
      const startMs = clock.monotonicMs();
      const leftMs = Math.max(0, endMs - startMs);
      const result = await this.#tryEach(
        clusters,
        clusters.length === 1 ? leftMs : Math.min(leftMs, round && ROUND_MS),
      );
      if (result.is === 'Allocated') return result;
      if (clock.monotonicMs() >= endMs || this.#request.dryRun) return this.#giveUp(result);
      // A remote that cannot wait answers at once.
      if (round > 0) await sleep(clock, Math.min(startMs + ROUND_MS, endMs) - clock.monotonicMs(), this.#caller.signal);
    }
  }

  /** A keyed request first goes back to the remote cluster that an earlier try went to. */
  async #resume(policies: readonly AllocationPolicy[]): Promise<AllocationOutcome | undefined> {
    const { cluster, answer } = this.#claim?.earlier ?? {};
    if (!cluster || !this.#claim) return undefined;
    if (answer) return { is: 'Allocated', server: JSON.parse(answer), warnings: [] };
    const policy = policies.find((each) => clusterNameOf(each) === cluster.name && endpointsOf(each).length > 0);
    if (!policy) throw inDoubt(`cluster "${cluster.name}"`, 'no policy names it any more');
    const endpoints = await this.#setup.directory.reach(policy);
    if (endpoints instanceof RegattaError) throw inDoubt(describePolicy(policy), endpoints.message);
    const outcome = await forwardAgain(this.#forwarding(policy, endpoints, 0, this.#caller.remainingMs()), this.#claim);
    if (outcome.is === 'Unknown') throw inDoubt(describePolicy(policy), outcome.why);
    return outcome.is === 'Allocated' ? outcome : undefined;
  }

  /** The first cluster that can be asked does the waiting. */
  async #tryEach(clusters: readonly AllocationPolicy[], waitMs: number): Promise<Result> {
    const { directory } = this.#setup;
    const reaches = await Promise.all(
      clusters.map((policy) => (endpointsOf(policy).length > 0 ? directory.reach(policy) : undefined)),
    );
    const isDown = reaches.map((reach) => reach instanceof RegattaError || reach?.every(({ isDead }) => isDead));
    const isAllDown = isDown.every(Boolean);
    const firstUp = isAllDown ? 0 : isDown.findIndex((down) => !down);
    const lastUp = isAllDown ? clusters.length - 1 : isDown.findLastIndex((down) => !down);
    const reasons: string[] = [];
    const ends = new Set<Result['is']>();
    for (const [index, policy] of clusters.entries()) {
      checkPresent(this.#caller);
      const reach = reaches[index];
      const ownWaitMs = index === firstUp ? waitMs : 0;
      let outcome: Result;
      if (reach === undefined) outcome = await this.#tryHere(policy, ownWaitMs);
      else if (reach instanceof RegattaError) outcome = toResult(reach);
      else if (isDown[index] && !isAllDown) outcome = { is: 'Failed', why: 'skipped, as it has not answered lately' };
      else {
        // A silent cluster must leave the next one some of the caller's time.
        const budgetMs = ownWaitMs + (this.#caller.remainingMs() - ownWaitMs) / (index < lastUp ? 2 : 1);
        outcome = await forward(this.#forwarding(policy, reach, ownWaitMs, budgetMs));
      }
      if (outcome.is === 'Allocated') return outcome;
      if (outcome.is === 'Unknown') throw this.#unknownOutcome(policy, outcome.why);
      ends.add(outcome.is);
      reasons.push(`${describePolicy(policy)}: ${outcome.why}`);
    }
    // What may pass by itself is worth a retry, whatever else is wrong.
    const is = (['Failed', 'Misconfigured'] as const).find((end) => ends.has(end)) ?? 'UnAllocated';
    return { is, why: reasons.join('. ') };
  }

  async #tryHere(policy: AllocationPolicy, waitMs: number): Promise<RemoteOutcome> {
    try {
      const request = { ...this.#request, namespace: namespaceOf(policy), waitMs };
      const outcome = await this.#setup.serveHere(request, this.#caller, this.#claim);
      return outcome.is === 'Allocated'
        ? outcome
        : { is: outcome.is === 'Contention' ? 'Failed' : outcome.is, why: outcome.why };
    } catch (error) {
      if (hasReason(error, 'ServiceUnavailable')) return { is: 'Failed', why: error.message };
      throw error;
    }
  }

  #forwarding(policy: AllocationPolicy, endpoints: readonly Remote[], waitMs: number, budgetMs: number): Forwarding {
    if (this.#request.dryRun) {
      throw new RegattaError('BadRequest', `a dry run cannot be forwarded, and ${describePolicy(policy)} is next`);
    }
    return {
      cluster: clusterNameOf(policy),
      endpoints,
      request: { ...this.#request, namespace: namespaceOf(policy), idempotencyKey: this.#forwardedKey, waitMs },
      caller: this.#caller,
      claim: this.#claim,
      budgetMs: budgetMs - Math.min(DEADLINE_MARGIN_MS, budgetMs / 10),
      timeouts: this.#setup.remoteTimeouts,
      clock: this.#setup.clock,
    };
  }

  /** The request goes to no other cluster, which could give its match a second server. */
  #unknownOutcome(policy: AllocationPolicy, why: string): RegattaError {
    if (this.#claim) return inDoubt(describePolicy(policy), why);
    const message = `${describePolicy(policy)} may have allocated a server that no caller was given`;
    this.#setup.events.record(policy, { type: 'Warning', component: COMPONENT, reason: 'PossibleLeak', message });
    this.#setup.log.warn(
      { policy: policy.metadata.name, key: this.#forwardedKey, why },
      'A remote server may have leaked',
    );
    return new RegattaError('OutcomeUnknown', `${message} (${why}); an idempotency key would make a retry safe`);
  }

  #giveUp({ is, why }: Result & { why: string }): AllocationOutcome {
    if (is === 'UnAllocated') return { is, why: `${NOTHING_MATCHES} in any cluster. ${why}` };
    throw new RegattaError(is === 'Misconfigured' ? is : 'ServiceUnavailable', `${NO_CLUSTER_SERVED}. ${why}`);
  }
}

const toResult = ({ reason, message }: RegattaError): Result => ({
  is: reason === 'Misconfigured' ? reason : 'Failed',
  why: message,
});

const inDoubt = (where: string, why: string): RegattaError =>
  new RegattaError(
    'OutcomeUnknown',
    `${where} may have allocated a server for this key (${why}); try again with the same key`,
  );
