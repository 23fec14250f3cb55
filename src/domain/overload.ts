// The limits on load, all together. A request is being received, is being served, or is waiting, and each stage has a
// budget in each process. One that does not fit is answered at once, and nothing has been done for it.

/** Receiving: the bytes of all request bodies, through any door and protocol, from their arrival until their answer. */
export const BODY_BUDGET_BYTES = 64 * 1024 * 1024;
/** Real requests are a few hundred bytes. This much of each is not counted, so large ones cannot keep them out. */
export const FREE_BODY_BYTES = 16 * 1024;
/** The calls whose clients have stalled, which get as much again between them. */
export const MAX_STALLED = BODY_BUDGET_BYTES / FREE_BODY_BYTES;

/** Serving: allocations between their check and their write. The allocator service takes fewer while they run late. */
export const MAX_UNDER_WAY = 2048;

/** Waiting: requests that wait for a server here, for one in any cluster, or for a controller. */
export const MAX_WAITING = 10_000;
