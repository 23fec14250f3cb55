import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { issueAuthority, issueCertificate } from '../../src/adapters/pki/issue.ts';

const validity = { nowMs: Date.now(), lifetimeMs: 86_400_000 };
export const authority = await issueAuthority('mock', validity);
export const clientIdentity = await issueCertificate(authority, { commonName: 'ada' }, validity);
const identity = await issueCertificate(authority, { commonName: 'api', names: ['127.0.0.1', '::1'] }, validity);

export const aStatus = (code, reason, message = reason) => ({ kind: 'Status', code, reason, message });

/** An HTTPS server that misbehaves on demand, until the test ends. `answer` gets each exchange and its number. */
export async function startMockApi(answer, host = '127.0.0.1') {
  const calls = [];
  const tls = { ...identity, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://mock');
    const body = await text(request).catch(() => '');
    const call = {
      method: request.method,
      path: pathname,
      query: Object.fromEntries(searchParams),
      headers: request.headers,
      body: body ? JSON.parse(body) : undefined,
      socket: request.socket,
      response,
      reply: (code, value, headers = {}) =>
        response.writeHead(code, headers).end(typeof value === 'string' ? value : JSON.stringify(value)),
    };
    answer(call, calls.push(call));
  });
  server.keepAliveTimeout = 90_000;
  await once(server.listen(0, host), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address();
  return { calls, server, close, port, options: { url: `https://127.0.0.1:${port}`, ca: authority.cert } };
}
