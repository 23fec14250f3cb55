import type { Allocator } from '../ports/allocator.ts';
import { Candidates } from './candidates.ts';
import { LocalAllocator, type LocalSetup } from './local.ts';
import { WaitingRoom } from './waiting-room.ts';

export function startAllocation(setup: Omit<LocalSetup, 'candidates'>) {
  const candidates = new Candidates(setup.random);
  const local = new LocalAllocator({ ...setup, candidates });
  const room = new WaitingRoom(candidates, setup.clock);
  const allocator: Allocator = {
    async allocate(request, caller) {
      const attempt = () => local.allocate(request, caller);
      const outcome = await attempt();
      return outcome.is === 'UnAllocated'
        ? room.wait(request, caller, { is: outcome.is, why: outcome.why }, attempt)
        : outcome;
    },
  };
  return { allocator, demand: room, loads: candidates.loads };
}
