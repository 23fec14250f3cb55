/** Enough to fill a commit or the connections to the API server, and few enough to keep allocations quick. */
export const WRITES_AT_ONCE = 32;

/** As `Promise.all`, but waits for every write even if one fails, so that the next decision sees them all. */
export async function settleAll(writes: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(writes)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

export async function inBatches<T>(
  items: readonly T[],
  isWanted: () => boolean,
  write: (item: T) => Promise<unknown>,
  size = WRITES_AT_ONCE,
) {
  for (let from = 0; from < items.length && isWanted(); from += size) {
    await settleAll(items.slice(from, from + size).map(write));
  }
}
