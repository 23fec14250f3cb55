import type { Allocator } from '../ports/allocator.ts';
import type { Log } from '../ports/log.ts';
import { Candidates } from './candidates.ts';
import type { ClaimSetup } from './keys/claim.ts';
import { expiryTimeOn } from './keys/expiry-time.ts';
import { KeyedAllocator, type Serve } from './keys/keyed.ts';
import { LocalAllocator, type LocalSetup } from './local.ts';
import { Directory, type DirectorySetup } from './multicluster/directory.ts';
import { Route } from './multicluster/route.ts';
import { WaitingRoom } from './waiting-room.ts';

type AllocationSetup = Omit<LocalSetup & ClaimSetup, 'candidates' | 'expiryTimeMs'> &
  DirectorySetup & { readonly log: Log };

/** A request passes through these, as far as it needs them: its key, its clusters, the waiting room, the index. */
export function startAllocation(setup: AllocationSetup) {
  const candidates = new Candidates(setup.random);
  const expiryTimeMs = expiryTimeOn(setup.clock);
  const local = new LocalAllocator({ ...setup, candidates, expiryTimeMs });
  const room = new WaitingRoom(candidates, setup.clock);
  const serveHere: Serve = (request, caller, claim) =>
    room.serve(request, caller, () => local.allocate(request, caller, claim));
  const routing = { ...setup, serveHere, waiting: new Set<Route>(), directory: new Directory(setup) };
  const serve: Serve = (request, caller, claim) =>
    request.policySelector ? new Route(routing, request, caller, claim).follow() : serveHere(request, caller, claim);
  const keyed = new KeyedAllocator({ ...setup, expiryTimeMs }, serve);
  const allocator: Allocator = {
    allocate: (request, caller) => (request.idempotencyKey ? keyed.allocate(request, caller) : serve(request, caller)),
  };
  return { allocator, demand: room, loads: candidates.loads };
}
