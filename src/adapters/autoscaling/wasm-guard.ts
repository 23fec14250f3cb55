import type { Worker } from 'node:worker_threads';
import type { Order, Result } from './wasm-protocol.ts';

const MAX_MEMORY_MIB = 256;
const CHECK_EVERY_MS = 10;

// Exiting would wait for the module's thread, which may be asleep or in one endless instruction.
const die = () => process.kill(process.pid, 'SIGKILL');

/**
 * The main thread of a module's process, which stays free while the module runs in `worker`. It watches all the
 * memory of the process, as a module can take some in many ways, and ends it when the control plane is gone.
 */
export function guardWasm(worker: Worker): void {
  let checks: NodeJS.Timeout | undefined;
  const answer = (result: Result) => {
    clearInterval(checks);
    process.send?.(result, (error: Error | null) => (error || result.is === 'broken') && die());
  };
  const excess = (): Result | undefined =>
    process.memoryUsage.rss() > MAX_MEMORY_MIB << 20
      ? { is: 'broken', why: `it used more than ${MAX_MEMORY_MIB} MiB of memory` }
      : undefined;

  process.on('message', (order: Order) => {
    checks = setInterval(() => {
      const breach = excess();
      if (breach) answer(breach);
    }, CHECK_EVERY_MS);
    worker.postMessage(order);
  });
  worker.on('message', (result: Result) => answer(excess() ?? result));
  worker.on('error', ({ message }: Error) => answer({ is: 'broken', why: message }));
  process.on('disconnect', die);
  if (!process.connected) die();
}
