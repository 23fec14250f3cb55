import { statfsSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import type { Clock } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { createMetrics, listenForOperations } from '../operations.ts';
import { toLocalUrl } from './listening.ts';

export interface OperationsSetup {
  readonly folder: { readonly path: string };
  readonly store: { readonly isWritable: boolean };
  readonly listen: string;
  readonly metricsPort?: number;
  readonly clock: Clock;
  readonly log: Log;
}

/** Less than a batch of writes can need. */
const LEAST_FREE_BYTES = 4 * 1024 * 1024;

function hasRoom(path: string): boolean {
  try {
    const { bsize, bfree, bavail } = statfsSync(path);
    // Root may use the blocks that are reserved.
    return bsize * (process.getuid?.() === 0 ? bfree : bavail) >= LEAST_FREE_BYTES;
  } catch {
    return false;
  }
}

/** The metrics and readiness of `regatta up`, and their own port if it has one. */
export async function startOperations({ folder, store, listen: host, metricsPort: port, clock, log }: OperationsSetup) {
  const metrics = createMetrics(clock);
  metrics.health.set('serving', () => false);
  metrics.health.set('disk-writes', () => store.isWritable);
  metrics.health.set('disk-space', () => hasRoom(folder.path));
  const server =
    port === undefined ? undefined : await listenForOperations({ metrics, servesMetrics: true, host, port, log });
  return {
    metrics,
    metricsUrl: server && `${toLocalUrl(host, (server.address() as AddressInfo).port, 'http')}/metrics`,
    close: () => server?.close().closeAllConnections(),
  };
}
