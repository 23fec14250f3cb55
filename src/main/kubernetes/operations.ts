import { createMetrics, listenForOperations } from '../operations.ts';
import type { RoleContext } from './role.ts';

export interface OperationsSettings {
  readonly httpPort: number;
  readonly servesMetrics: boolean;
}

/** Serves `/live`, `/metrics` and `/ready`, which fails until `readyWhen` is called, and again once the Pod stops. */
export async function serveOperations({ settings, clock, log, stopping }: RoleContext<OperationsSettings>) {
  const metrics = createMetrics(clock);
  const readyWhen = (condition: () => boolean) => metrics.health.set('serving', () => condition() && !stopping.aborted);
  readyWhen(() => false);
  await listenForOperations({ metrics, servesMetrics: settings.servesMetrics, port: settings.httpPort, log });
  return { metrics, readyWhen };
}
