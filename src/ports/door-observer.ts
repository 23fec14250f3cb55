/** One gRPC call to allocate, once it has ended. */
export interface Rpc {
  /** As gRPC spells it: `OK`, `RESOURCE_EXHAUSTED`. */
  readonly status: string;
  readonly durationMs: number;
  readonly receivedBytes: number;
  readonly sentBytes: number;
}

/** Hears from a door what cannot be seen at the Allocator behind it. */
export interface DoorObserver {
  /** An allocation request failed with this, in the door or behind it. */
  onFailure(error: unknown): void;
  onRpc(rpc: Rpc): void;
}
