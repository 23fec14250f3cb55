import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Registry } from 'prom-client';
import type { RoleContext } from './role.ts';

export interface OperationsSettings {
  readonly httpPort: number;
  readonly servesMetrics: boolean;
}

/** Loaded on the first scrape, so that a Pod nobody scrapes does not pay for it. */
async function loadMetrics(): Promise<Registry> {
  const { collectDefaultMetrics, register } = (await import('prom-client')).default;
  collectDefaultMetrics();
  return register;
}

/** Serves `/live`, `/metrics` and `/ready`, which fails until `readyWhen` is called, and again once the Pod stops. */
export async function serveOperations({ settings, log, stopping }: RoleContext<OperationsSettings>) {
  let isReady = () => false;
  let metrics: Promise<Registry> | undefined;

  const answer = async (path: string | undefined): Promise<[code: number, text: string, contentType?: string]> => {
    if (path === '/live') return [200, 'ok'];
    if (path === '/ready') return isReady() && !stopping.aborted ? [200, 'ok'] : [503, 'not ready'];
    if (path !== '/metrics' || !settings.servesMetrics) return [404, 'not found'];
    metrics ??= loadMetrics();
    const registry = await metrics;
    return [200, await registry.metrics(), registry.contentType];
  };

  const server = createServer(async ({ url }, response) => {
    try {
      const [code, text, contentType = 'text/plain'] = await answer(url?.split('?')[0]);
      response.writeHead(code, { 'content-type': contentType }).end(text);
    } catch (err) {
      log.error({ err }, 'cannot collect metrics');
      response.writeHead(500).end();
    }
  });
  await once(server.listen(settings.httpPort), 'listening');
  return {
    readyWhen(condition: () => boolean): void {
      isReady = condition;
    },
  };
}
