import { toAllocatedServer } from '../../domain/allocation/apply.ts';
import {
  findReceipt,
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

const MAX_TAKEOVERS = 3;

const toOutcome = (server: GameServer): AllocationOutcome => ({
  is: 'Allocated',
  server: toAllocatedServer(server),
  warnings: [],
});

/** Serves each key once. A repeat waits for the first if that is under way, and then finds its receipt. */
export class KeyedAllocator {
  readonly #setup: ClaimSetup;
  readonly #serve: Serve;
  /** By receipt id. */
  readonly #serverKeys = new Map<string, string>();
  readonly #underWay = new Map<string, { readonly fingerprint: string; readonly ended: Promise<unknown> }>();

  constructor(setup: ClaimSetup, serve: Serve) {
    this.#setup = setup;
    this.#serve = serve;
    setup.servers.follow((before, after) => {
      const [oldText, newText] = [receiptsTextOf(before), receiptsTextOf(after)];
      if (oldText === newText) return;
      const key = keyOf(((after ?? before) as GameServer).metadata);
      for (const { id } of parseReceipts(oldText)) if (this.#serverKeys.get(id) === key) this.#serverKeys.delete(id);
      for (const { id } of parseReceipts(newText)) this.#serverKeys.set(id, key);
    });
  }

  async allocate(request: AllocationRequest, caller: Caller): Promise<AllocationOutcome> {
    const receipt = toReceipt(request, this.#setup.clock.nowMs());
    const { id, fingerprint } = receipt;
    for (let first = this.#underWay.get(id); first; first = this.#underWay.get(id)) {
      if (first.fingerprint !== fingerprint) throw keyReused();
      await first.ended;
      checkPresent(caller);
    }
    const outcome = this.#serveOnce(request, caller, receipt).finally(() => this.#underWay.delete(id));
    this.#underWay.set(id, { fingerprint, ended: outcome.catch(() => {}) });
    return outcome;
  }

  async #serveOnce(request: AllocationRequest, caller: Caller, receipt: Receipt): Promise<AllocationOutcome> {
    for (let takeovers = 0; takeovers < MAX_TAKEOVERS; takeovers++) {
      const known = this.#serverWith(receipt);
      if (known) return toOutcome(known);
      if (request.dryRun) return this.#serve(request, caller);
      const claim = new Claim(this.#setup, request.namespace, receipt);
      const taken = await claim.takeOver();
      if (taken) return toOutcome(taken);
      try {
        return await this.#serve(request, caller, claim);
      } catch (error) {
        if (!hasReason(error, 'Conflict')) throw error;
      }
    }
    throw new RegattaError('ServiceUnavailable', 'another replica is serving this idempotency key; try again');
  }

  #serverWith({ id, fingerprint }: Receipt): GameServer | undefined {
    const server = this.#setup.servers.getByKey(this.#serverKeys.get(id) ?? '');
    const found = findReceipt(server, id, this.#setup.clock.nowMs());
    if (found && found.fingerprint !== fingerprint) throw keyReused();
    return found && server;
  }
}
