import { ignoring, RegattaError } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { withMatchEnded } from '../domain/match/ending.ts';
import { planRelease, type ReleaseOutcome, type ReleaseRequest } from '../domain/match/release.ts';
import { whyOffLimits } from '../domain/multicluster/confinement.ts';
import { endpointsOf, namespaceOf } from '../domain/multicluster/order.ts';
import type { AllocationPolicy } from '../domain/multicluster/schema.ts';
import { quoted } from '../domain/objects/causes.ts';
import type { Caller } from '../ports/allocator.ts';
import type { Clock } from '../ports/clock.ts';
import type { Events } from '../ports/events.ts';
import type { Matches } from '../ports/matches.ts';
import type { Remote } from '../ports/remotes.ts';
import type { Cache } from '../reconcile/cache.ts';
import { COMPONENT } from './local.ts';
import type { Directory } from './multicluster/directory.ts';
import { CALL_TIMEOUT_MS, type RemoteTimeouts } from './multicluster/forward.ts';

interface ReleaseSetup {
  readonly servers: Cache<GameServer>;
  readonly directory: Directory;
  readonly remoteTimeouts?: Partial<RemoteTimeouts>;
  readonly events: Events;
  readonly clock: Clock;
}

const REASON = 'A matchmaker ended the match';
const MAX_LOST_RACES = 20;

/** Ends matches wherever a request of their namespace can have placed them. */
export class Releases implements Matches {
  readonly #setup: ReleaseSetup;

  constructor(setup: ReleaseSetup) {
    this.#setup = setup;
  }

  async release(request: ReleaseRequest, caller: Caller): Promise<ReleaseOutcome> {
    const { namespace, source } = request;
    const here = source === 'local' ? await this.#releaseHere(request) : undefined;
    if (here) return here;
    const policies = (await this.#setup.directory.policiesFor(namespace, {})).filter((policy) =>
      source === 'local' ? endpointsOf(policy).length === 0 : endpointsOf(policy).includes(source),
    );
    if (source !== 'local' && policies.length === 0) {
      throw new RegattaError('Invalid', `source: no policy in namespace "${namespace}" names ${quoted(source)}`);
    }
    for (const policy of policies) {
      if (whyOffLimits(policy, request)) continue;
      const there = { ...request, namespace: namespaceOf(policy), source: 'local' };
      const outcome = await (source === 'local' ? this.#releaseHere(there) : this.#forward(policy, there, caller));
      if (outcome && outcome !== 'Over') return outcome;
    }
    return 'Over';
  }

  /** Nothing if the namespace has no such server. */
  async #releaseHere(request: ReleaseRequest): Promise<ReleaseOutcome | undefined> {
    const { servers, events, clock } = this.#setup;
    for (let lostRaces = 0; lostRaces < MAX_LOST_RACES; lostRaces++) {
      const server = await servers.refresh({ namespace: request.namespace, name: request.gameServerName });
      const outcome = server && planRelease(server, request);
      if (!server || outcome !== 'Released') return outcome;
      const ended = withMatchEnded(server, 'released', REASON, clock.nowMs());
      if (!(await servers.update(ended, { urgent: true }).catch(ignoring('Conflict', 'NotFound')))) continue;
      events.record(ended, { type: 'Normal', component: COMPONENT, reason: 'Shutdown', message: REASON });
      return outcome;
    }
    throw new RegattaError('ServiceUnavailable', `${request.gameServerName} kept changing; try again`);
  }

  async #forward(policy: AllocationPolicy, request: ReleaseRequest, caller: Caller): Promise<ReleaseOutcome> {
    const { directory, remoteTimeouts } = this.#setup;
    const endpoints = await directory.reach(policy);
    if (endpoints instanceof RegattaError) throw endpoints;
    const remote = (endpoints.find(({ isDead }) => !isDead) ?? endpoints[0]) as Remote;
    const timeoutMs = Math.min(remoteTimeouts?.callMs ?? CALL_TIMEOUT_MS, caller.remainingMs());
    return remote.release(request, { timeoutMs, signal: caller.signal });
  }
}
