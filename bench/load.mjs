// Load for anything that speaks the allocator protocol.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { numbered, PROTOCOLS } from './protocols.mjs';

const MAX_CONNECTIONS = 8;
const SILENCE_MS = 60_000;

export function ask(session, protocol, body) {
  return new Promise((resolve) => {
    const headers = {};
    const chunks = [];
    session
      .request({ ':method': 'POST', ...protocol.headers })
      .on('response', (received) => Object.assign(headers, received))
      .on('trailers', (received) => Object.assign(headers, received))
      .on('data', (chunk) => chunks.push(chunk))
      .on('end', () => resolve(protocol.read(headers, Buffer.concat(chunks))))
      .on('error', (error) => resolve({ failure: error.message }))
      .end(body);
  });
}

export async function open({ url, tls }) {
  const session = connect(url, tls);
  await once(session, 'connect');
  // Each request in flight reports the failure.
  session.on('error', () => {});
  return session.setTimeout(SILENCE_MS, () => session.destroy(new Error(`no answer for ${SILENCE_MS} ms`)));
}

/** Each client keeps one request in flight until `count` are sent. Nothing is retried. */
export async function runLoad(target, { protocol: protocolName, clients, count, isSeat = false, pauseMs = 0 }) {
  const protocol = PROTOCOLS[protocolName];
  const bodyOf = numbered(protocol.toBody({ ...target, isSeat }));
  const sessions = await Promise.all(Array.from({ length: Math.min(clients, MAX_CONNECTIONS) }, () => open(target)));
  const latenciesMs = [];
  const servers = new Set();
  const failures = [];
  let sent = 0;

  async function runClient(session) {
    while (sent < count && !session.closed && !session.destroyed) {
      const body = bodyOf(sent++);
      const startMs = performance.now();
      const { name, failure = 'an answer with no server' } = await ask(session, protocol, body);
      if (name) {
        latenciesMs.push(performance.now() - startMs);
        servers.add(name);
      } else {
        failures.push(failure);
      }
      if (pauseMs > 0) await sleep(pauseMs);
    }
  }

  const startMs = performance.now();
  await Promise.all(Array.from({ length: clients }, (_, client) => runClient(sessions[client % sessions.length])));
  const seconds = (performance.now() - startMs) / 1000;
  for (const session of sessions) session.destroy();

  latenciesMs.sort((a, b) => a - b);
  const percentileMs = (share) => latenciesMs[Math.ceil(latenciesMs.length * share) - 1] ?? Number.NaN;
  return {
    answered: latenciesMs.length,
    servers: servers.size,
    firstFailure: failures[0] ?? (sent < count ? 'the connections closed' : undefined),
    perSecond: latenciesMs.length / seconds,
    medianMs: percentileMs(0.5),
    p99Ms: percentileMs(0.99),
  };
}
