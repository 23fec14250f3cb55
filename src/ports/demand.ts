import type { AllocationRequest } from '../domain/allocation/request.ts';

/** Requests that found no server: what the autoscaler learns from allocation. */
export interface Demand {
  /** Those waiting now, grouped by their selectors. One counts until its server is stored as Allocated. */
  waiting(namespace: string): readonly { readonly request: AllocationRequest; readonly count: number }[];

  /** Called when a request finds nothing, whether or not it then waits, and when one stops waiting. */
  onChange(listener: (request: AllocationRequest) => void, signal: AbortSignal): void;
}
