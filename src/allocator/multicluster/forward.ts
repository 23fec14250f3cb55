// One request's try at one remote cluster.
import type { AllocationRequest } from '../../domain/allocation/request.ts';
import type { Caller } from '../../ports/allocator.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Remote, RemoteOutcome } from '../../ports/remotes.ts';
import type { Claim } from '../keys/claim.ts';
import { DEADLINE_MARGIN_MS } from '../waiting-room.ts';

/** Each is counted beyond the request's wait. */
export interface RemoteTimeouts {
  readonly callMs: number;
  /** For all the endpoints of one cluster. */
  readonly clusterMs: number;
}

export interface Forwarding {
  readonly cluster: string;
  readonly endpoints: readonly Remote[];
  /** Given if the request has been cut to so many selectors, which a repeat must then be too. */
  readonly selectorCount: number | undefined;
  /** With the remote's namespace and the key that it is sent under. */
  readonly request: AllocationRequest;
  readonly caller: Caller;
  /** Present if the caller gave a key. */
  readonly claim: Claim | undefined;
  /** How much of the caller's time this cluster may use. */
  readonly budgetMs: number;
  readonly timeouts: Partial<RemoteTimeouts> | undefined;
  readonly clock: Clock;
}

export const CALL_TIMEOUT_MS = 10_000;
const CLUSTER_TIMEOUT_MS = 30_000;
/** How long a try may be on its way. Once it has arrived, the remote makes a repeat wait for it. */
const IN_DOUBT_MS = 10_000;
/** A request without a key cannot be repeated by its caller, so its lost answer is asked for after these pauses. */
const PAUSES_BEFORE_ASKING_AGAIN_MS = [0, 250, 750];

const livingFirst = (endpoints: readonly Remote[]): readonly Remote[] =>
  endpoints.some(({ isDead }) => !isDead) ? endpoints.filter(({ isDead }) => !isDead) : endpoints;

/** Tries the endpoints in order until one answers. None follows an unknown outcome. */
async function tryEndpoints(forwarding: Forwarding, isRepeat: boolean): Promise<RemoteOutcome> {
  const { request, caller, clock } = forwarding;
  const { callMs = CALL_TIMEOUT_MS, clusterMs = CLUSTER_TIMEOUT_MS } = forwarding.timeouts ?? {};
  const waitMs = request.waitMs ?? 0;
  const endMs = clock.monotonicMs() + Math.min(forwarding.budgetMs, clusterMs + waitMs);
  const failures: string[] = [];
  for (const remote of livingFirst(forwarding.endpoints)) {
    if (isRepeat && remote.honoursKeys === undefined) await remote.probe(endMs - clock.monotonicMs());
    if (isRepeat && !remote.honoursKeys) {
      failures.push(
        remote.isDead ? 'it does not answer' : 'it does not honour keys, so asking again could take a second server',
      );
      continue;
    }
    const timeoutMs = Math.min(callMs + waitMs, endMs - clock.monotonicMs());
    if (timeoutMs <= 0 || caller.hasLeft()) break;
    const outcome = await call(forwarding, remote, timeoutMs);
    if (outcome.is !== 'Failed') return outcome;
    failures.push(outcome.why);
  }
  return { is: 'Failed', why: failures.join(', then ') || 'no time was left to call it' };
}

async function call(forwarding: Forwarding, remote: Remote, timeoutMs: number): Promise<RemoteOutcome> {
  const { cluster: name, selectorCount, request, caller, claim, clock } = forwarding;
  const target = () => ({ name, inDoubtUntilMs: clock.nowMs() + IN_DOUBT_MS, ...(selectorCount && { selectorCount }) });
  const outcome = await remote.allocate(remote.honoursKeys === false ? { ...request, waitMs: undefined } : request, {
    timeoutMs,
    signal: caller.signal,
    beforeSend: claim && (() => claim.pointAt({ cluster: target() }, timeoutMs)),
  });
  if (outcome.is === 'Allocated' && claim && !remote.honoursKeys) {
    // The caller has its server either way. Without this note, a repeat is refused as being in doubt.
    await claim.pointAt({ cluster: target(), answer: JSON.stringify(outcome.server) }).catch(() => {});
  }
  return outcome;
}

/** The try carried a key of ours, so a remote that honours keys gives the server that it took, if any. */
async function recoverAnswer(forwarding: Forwarding, lost: RemoteOutcome, endMs: number): Promise<RemoteOutcome> {
  const { endpoints, caller, clock } = forwarding;
  const request = { ...forwarding.request, waitMs: undefined };
  for (const pauseMs of PAUSES_BEFORE_ASKING_AGAIN_MS) {
    const budgetMs = Math.min(endMs - clock.monotonicMs(), caller.remainingMs() - DEADLINE_MARGIN_MS) - pauseMs;
    if (budgetMs <= 0 || caller.hasLeft() || endpoints.every(({ honoursKeys }) => honoursKeys === false)) break;
    await sleep(clock, pauseMs, caller.signal);
    const outcome = await tryEndpoints({ ...forwarding, request, budgetMs }, true);
    if (outcome.is === 'Allocated' || outcome.is === 'UnAllocated') return outcome;
  }
  return lost;
}

export async function forward(forwarding: Forwarding): Promise<RemoteOutcome> {
  const { request, timeouts, clock } = forwarding;
  const endMs = clock.monotonicMs() + (timeouts?.clusterMs ?? CLUSTER_TIMEOUT_MS) + (request.waitMs ?? 0);
  const outcome = await tryEndpoints(forwarding, false);
  if (outcome.is === 'Unknown' && !forwarding.claim) return recoverAnswer(forwarding, outcome, endMs);
  if (outcome.is === 'UnAllocated' || outcome.is === 'Failed') forwarding.claim?.markSpent();
  return outcome;
}

/** Asks the cluster that an earlier try went to. `UnAllocated` means that the request is free to go elsewhere. */
export async function forwardAgain(forwarding: Forwarding, claim: Claim): Promise<RemoteOutcome> {
  const { cluster } = claim.earlier;
  const inDoubtForMs = (cluster?.inDoubtUntilMs ?? 0) - forwarding.clock.nowMs();
  const outcome = await tryEndpoints(forwarding, true);
  if (outcome.is === 'Failed') return { is: 'Unknown', why: outcome.why };
  if (outcome.is !== 'UnAllocated') return outcome;
  if (inDoubtForMs <= 0) {
    claim.markSpent();
    return outcome;
  }
  // This try took nothing, so it must not prolong the doubt: a caller that keeps asking would never be let go.
  await claim.pointAt({ cluster });
  const seconds = Math.ceil(inDoubtForMs / 1000);
  return { is: 'Unknown', why: `it has no server now, but the earlier try may reach it for ${seconds} s more` };
}
