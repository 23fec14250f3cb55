import { toAllocatedServer } from '../../domain/allocation/apply.ts';
import {
  briefIdOf,
  hasServed,
  keyReused,
  parseReceipts,
  type Receipt,
  receiptsTextOf,
  toReceipt,
} from '../../domain/allocation/receipts.ts';
import type { AllocationOutcome, AllocationRequest } from '../../domain/allocation/request.ts';
import { hasReason, RegattaError } from '../../domain/errors.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import { keyOf } from '../../domain/objects/meta.ts';
import type { Caller } from '../../ports/allocator.ts';
import { checkPresent } from '../local.ts';
import { Claim, type ClaimSetup } from './claim.ts';

export type Serve = (request: AllocationRequest, caller: Caller, claim?: Claim) => Promise<AllocationOutcome>;

/** The request that is being served for a key. */
interface Turn {
  readonly fingerprint: string;
  /** Repeats that wait for it, oldest first. Each is given the server or, if there is none, the next turn. */
  readonly repeats: Set<(outcome: AllocationOutcome | undefined) => void>;
}

const MAX_TAKEOVERS = 3;

const toOutcome = (server: GameServer): AllocationOutcome => ({
  is: 'Allocated',
  server: toAllocatedServer(server),
  warnings: [],
});

/** Serves each key once. A repeat shares the answer of a request that is under way, or finds its receipt. */
export class KeyedAllocator {
  readonly #setup: ClaimSetup;
  readonly #serve: Serve;
  /** By the brief id of a receipt. */
  readonly #serverKeys = new Map<string, string>();
  readonly #turns = new Map<string, Turn>();

  constructor(setup: ClaimSetup, serve: Serve) {
    this.#setup = setup;
    this.#serve = serve;
    setup.servers.follow((before, after) => this.#index(before, after));
  }

  async allocate(request: AllocationRequest, caller: Caller): Promise<AllocationOutcome> {
    const { clock } = this.#setup;
    const receipt = toReceipt(request, clock.nowMs());
    if (request.dryRun) return this.#earlierOutcome(receipt) ?? this.#serve(request, caller);
    const turn = this.#turns.get(receipt.id);
    if (!turn) {
      const first: Turn = { fingerprint: receipt.fingerprint, repeats: new Set() };
      this.#turns.set(receipt.id, first);
      return this.#take(first, request, caller, receipt);
    }
    if (turn.fingerprint !== receipt.fingerprint) throw keyReused();
    const waitEndMs = clock.monotonicMs() + (request.waitMs ?? 0);
    const shared = await waitFor(turn, caller);
    return (
      shared ?? this.#take(turn, { ...request, waitMs: Math.max(0, waitEndMs - clock.monotonicMs()) }, caller, receipt)
    );
  }

  async #take(turn: Turn, request: AllocationRequest, caller: Caller, receipt: Receipt): Promise<AllocationOutcome> {
    let outcome: AllocationOutcome | undefined;
    try {
      outcome = await this.#serveOnce(request, caller, receipt);
      return outcome;
    } finally {
      const [next] = turn.repeats;
      if (next && outcome?.is !== 'Allocated') next(undefined);
      else {
        this.#turns.delete(receipt.id);
        for (const give of turn.repeats) give(outcome);
      }
    }
  }

  async #serveOnce(request: AllocationRequest, caller: Caller, receipt: Receipt): Promise<AllocationOutcome> {
    for (let takeovers = 0; takeovers < MAX_TAKEOVERS; takeovers++) {
      const earlier = this.#earlierOutcome(receipt);
      if (earlier) return earlier;
      const claim = new Claim(this.#setup, request.namespace, receipt);
      const taken = await claim.takeOver();
      if (taken) return toOutcome(taken);
      try {
        return await this.#serve(request, caller, claim);
      } catch (error) {
        if (!hasReason(error, 'Conflict')) throw error;
      } finally {
        await claim.releaseIfSpent();
      }
    }
    throw new RegattaError('ServiceUnavailable', 'another replica is serving this idempotency key; try again');
  }

  #earlierOutcome(receipt: Receipt): AllocationOutcome | undefined {
    const server = this.#setup.servers.getByKey(this.#serverKeys.get(briefIdOf(receipt)) ?? '');
    return hasServed(server, receipt, this.#setup.expiryTimeMs()) ? toOutcome(server) : undefined;
  }

  #index(before: GameServer | undefined, after: GameServer | undefined): void {
    const [oldText, newText] = [receiptsTextOf(before), receiptsTextOf(after)];
    if (oldText === newText) return;
    const key = keyOf(((after ?? before) as GameServer).metadata);
    // A seat adds one to a lobby's thousands, which need not be read again.
    const isAppended = oldText && newText?.[oldText.length] === ',' && newText.slice(0, oldText.length) === oldText;
    const [removed, added] = isAppended ? ['', newText.slice(oldText.length + 1)] : [oldText, newText];
    for (const id of parseReceipts(removed).map(briefIdOf)) {
      if (this.#serverKeys.get(id) === key) this.#serverKeys.delete(id);
    }
    // An expired receipt may share its key with a live one on another server.
    const nowMs = this.#setup.expiryTimeMs();
    for (const receipt of parseReceipts(added)) {
      if (receipt.expiresAtMs > nowMs) this.#serverKeys.set(briefIdOf(receipt), key);
    }
  }
}

function waitFor({ repeats }: Turn, caller: Caller): Promise<AllocationOutcome | undefined> {
  checkPresent(caller);
  return new Promise((resolve, reject) => {
    const give = (outcome: AllocationOutcome | undefined) => {
      repeats.delete(give);
      stopListening();
      resolve(outcome);
    };
    const stopListening = caller.onLeave(() => {
      repeats.delete(give);
      reject(new RegattaError(caller.remainingMs() > 0 ? 'Cancelled' : 'Timeout', 'this key is still being served'));
    });
    repeats.add(give);
  });
}
