import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { onTestFinished } from 'vitest';

/** Serves on a free loopback port until the test ends, and returns the URL. */
export async function serve(handler: http.RequestListener, tls?: { cert: string; key: string }): Promise<string> {
  const server = tls ? https.createServer(tls, handler) : http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `${tls ? 'https://localhost' : 'http://127.0.0.1'}:${server.address().port}`;
}
