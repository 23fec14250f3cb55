import { defineKind } from '../objects/kind.ts';
import type { AllocationClaim } from './claim.ts';

/** Created, answered and never stored. */
export const ALLOCATIONS = defineKind('allocation.agones.dev', 'GameServerAllocation', { shortNames: ['gsa'] });
/** Regatta's own bookkeeping, for idempotency keys. */
export const CLAIMS = defineKind<AllocationClaim>('regatta.dev', 'AllocationClaim');
