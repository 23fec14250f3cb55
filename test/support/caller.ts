export const aCaller = (signal = new AbortController().signal) => ({
  signal,
  hasLeft: () => signal.aborted,
  remainingMs: () => Infinity,
  onLeave(listener) {
    signal.addEventListener('abort', listener);
    return () => signal.removeEventListener('abort', listener);
  },
});
