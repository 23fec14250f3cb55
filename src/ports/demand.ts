import type { AllocationRequest } from '../domain/allocation/request.ts';

/** Requests that found no server: what the autoscaler learns from allocation. */
export interface Demand {
  /** Those waiting now, grouped by their selectors. One counts until it has picked a server. */
  waiting(namespace: string): readonly { readonly request: AllocationRequest; readonly count: number }[];

  /** Called when a request finds nothing, or may have been served by a fallback, and when one stops waiting. */
  onChange(listener: (request: AllocationRequest) => void, signal: AbortSignal): void;
}
