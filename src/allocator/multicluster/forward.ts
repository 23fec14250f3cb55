// One request's try at one remote cluster.
import type { AllocationRequest } from '../../domain/allocation/request.ts';
import type { Caller } from '../../ports/allocator.ts';
import type { Clock } from '../../ports/clock.ts';
import type { Remote, RemoteOutcome } from '../../ports/remotes.ts';
import type { Claim } from '../keys/claim.ts';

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
  readonly clock: Clock;
  /** Told of each try that may have taken a server, but was followed by another. */
  readonly onDoubt: (why: string) => void;
}

const CALL_TIMEOUT_MS = 10_000;
const CLUSTER_TIMEOUT_MS = 30_000;

const livingFirst = (endpoints: readonly Remote[]): readonly Remote[] =>
  endpoints.some(({ isDead }) => !isDead) ? endpoints.filter(({ isDead }) => !isDead) : endpoints;

/** Tries the endpoints in order until one answers. A keyed request goes no further after an unknown outcome. */
export async function forward(forwarding: Forwarding, isRepeat = false): Promise<RemoteOutcome> {
  const { cluster, request, caller, claim, clock, onDoubt } = forwarding;
  const waitMs = request.waitMs ?? 0;
  const endMs = clock.monotonicMs() + Math.min(forwarding.budgetMs, CLUSTER_TIMEOUT_MS + waitMs);
  const failures: string[] = [];
  for (const remote of livingFirst(forwarding.endpoints)) {
    if (isRepeat && remote.honoursKeys === undefined) await remote.probe();
    if (isRepeat && !remote.honoursKeys) {
      failures.push(
        remote.isDead ? 'it does not answer' : 'it does not honour keys, so asking again could take a second server',
      );
      continue;
    }
    const timeoutMs = Math.min(CALL_TIMEOUT_MS + waitMs, endMs - clock.monotonicMs());
    if (timeoutMs <= 0 || caller.hasLeft()) break;
    const target = { name: cluster, inDoubtUntilMs: Math.ceil(clock.nowMs() + timeoutMs) };
    const outcome = await remote.allocate(remote.honoursKeys === false ? { ...request, waitMs: undefined } : request, {
      timeoutMs,
      signal: caller.signal,
      beforeSend: claim && !isRepeat ? () => claim.pointAt({ cluster: target }) : undefined,
    });
    if (outcome.is === 'Allocated' && claim && !remote.honoursKeys) {
      // The caller has its server either way. Without this note, a repeat is refused as being in doubt.
      await claim.pointAt({ cluster: target, answer: JSON.stringify(outcome.server) }).catch(() => {});
    }
    if (outcome.is === 'Allocated' || outcome.is === 'UnAllocated' || (outcome.is === 'Unknown' && claim))
      return outcome;
    if (outcome.is === 'Unknown') onDoubt(outcome.why);
    failures.push(outcome.why);
  }
  return { is: 'Failed', why: failures.join(', then ') || 'no time was left to call it' };
}

/** Asks the cluster that an earlier try went to. `UnAllocated` means that the request is free to go elsewhere. */
export async function forwardAgain(forwarding: Forwarding, claim: Claim): Promise<RemoteOutcome> {
  const inDoubtForMs = (claim.earlier.cluster?.inDoubtUntilMs ?? 0) - forwarding.clock.nowMs();
  const outcome = await forward(forwarding, true);
  if (outcome.is === 'Failed') return { is: 'Unknown', why: outcome.why };
  if (outcome.is !== 'UnAllocated' || inDoubtForMs <= 0) return outcome;
  return {
    is: 'Unknown',
    why: `it has no server now, but the earlier try may reach it for ${Math.ceil(inDoubtForMs / 1000)} s more`,
  };
}
