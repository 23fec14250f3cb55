import type { AllocationRequest } from '../domain/allocation/request.ts';
import type { Line } from '../domain/autoscaler/demand.ts';

/** Requests that found no server: what the autoscaler learns from allocation. Those with the same selectors share a key. */
export interface Demand {
  /** The keys under which requests wait now. */
  linesIn(namespace: string): readonly string[];

  /** A request counts until it has picked a server. */
  lineOf(namespace: string, key: string): Line | undefined;

  /** Called when a request finds nothing, or may have been served by a fallback, and when a line's count changes. */
  onChange(listener: (request: AllocationRequest, key: string) => void, signal: AbortSignal): void;
}
