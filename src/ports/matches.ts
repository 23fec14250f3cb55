import type { ReleaseOutcome, ReleaseRequest } from '../domain/match/release.ts';
import type { Caller } from './allocator.ts';

export interface Matches {
  /** Rejects with a RegattaError. Whatever the failure, it is safe to ask again. */
  release(request: ReleaseRequest, caller: Caller): Promise<ReleaseOutcome>;
}
