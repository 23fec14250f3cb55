// One request's try at one remote cluster.
import type { AllocationRequest } from '../../domain/allocation/request.ts';
import type { Caller } from '../../ports/allocator.ts';
import type { Clock } from '../../ports/clock.ts';
import type { Remote, RemoteOutcome } from '../../ports/remotes.ts';
import type { Claim } from '../keys/claim.ts';

/** Each is counted beyond the request's wait. */
export interface RemoteTimeouts {
  readonly callMs: number;
  /** For all the endpoints of one cluster. */
  readonly clusterMs: number;
}

export interface Forwarding {
  readonly cluster: string;
  readonly endpoints: readonly Remote[];
  /** With the remote's namespace and the key that it is sent under. */
  readonly request: AllocationRequest;
  readonly caller: Caller;
  /** Present if the caller gave a key. */
  readonly claim: Claim | undefined;
  /** How much of the caller's time this cluster may use. */
  readonly budgetMs: number;
  readonly timeouts: Partial<RemoteTimeouts> | undefined;
  readonly clock: Clock;
  /** Told of each try that may have taken a server, but was followed by another. */
  readonly onDoubt: (why: string) => void;
}

const CALL_TIMEOUT_MS = 10_000;
const CLUSTER_TIMEOUT_MS = 30_000;
/** How long a try may be on its way. Once it has arrived, the remote makes a repeat wait for it. */
const IN_DOUBT_MS = 10_000;

const livingFirst = (endpoints: readonly Remote[]): readonly Remote[] =>
  endpoints.some(({ isDead }) => !isDead) ? endpoints.filter(({ isDead }) => !isDead) : endpoints;

/** Tries the endpoints in order until one answers. A keyed request goes no further after an unknown outcome. */
async function tryEndpoints(forwarding: Forwarding, isRepeat: boolean): Promise<RemoteOutcome> {
  const { request, caller, claim, clock, onDoubt } = forwarding;
  const { callMs = CALL_TIMEOUT_MS, clusterMs = CLUSTER_TIMEOUT_MS } = forwarding.timeouts ?? {};
  const waitMs = request.waitMs ?? 0;
  const endMs = clock.monotonicMs() + Math.min(forwarding.budgetMs, clusterMs + waitMs);
  const failures: string[] = [];
  for (const remote of livingFirst(forwarding.endpoints)) {
    if (isRepeat && remote.honoursKeys === undefined) await remote.probe();
    if (isRepeat && !remote.honoursKeys) {
      failures.push(
        remote.isDead ? 'it does not answer' : 'it does not honour keys, so asking again could take a second server',
      );
      continue;
    }
    const timeoutMs = Math.min(callMs + waitMs, endMs - clock.monotonicMs());
    if (timeoutMs <= 0 || caller.hasLeft()) break;
    const outcome = await call(forwarding, remote, timeoutMs);
    if (outcome.is === 'Unknown' && !claim) onDoubt(outcome.why);
    else if (outcome.is !== 'Failed') return outcome;
    failures.push(outcome.why);
  }
  return { is: 'Failed', why: failures.join(', then ') || 'no time was left to call it' };
}

async function call(forwarding: Forwarding, remote: Remote, timeoutMs: number): Promise<RemoteOutcome> {
  const { cluster: name, request, caller, claim, clock } = forwarding;
  const target = () => ({ name, inDoubtUntilMs: clock.nowMs() + IN_DOUBT_MS });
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

export async function forward(forwarding: Forwarding): Promise<RemoteOutcome> {
  const outcome = await tryEndpoints(forwarding, false);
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
