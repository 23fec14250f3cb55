// Load for anything that speaks the allocator protocol.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { numbered, PROTOCOLS } from './protocols.mjs';

const MAX_CONNECTIONS = 8;
const SILENCE_MS = 60_000;
const STEADY_PAUSE_MS = 20;

export function summaryOf(latenciesMs) {
  const sorted = latenciesMs.toSorted((a, b) => a - b);
  const percentileMs = (share) => sorted[Math.ceil(sorted.length * share) - 1] ?? Number.NaN;
  return { medianMs: percentileMs(0.5), p99Ms: percentileMs(0.99), worstMs: percentileMs(1) };
}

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

  return {
    answered: latenciesMs.length,
    servers: servers.size,
    firstFailure: failures[0] ?? (sent < count ? 'the connections closed' : undefined),
    perSecond: latenciesMs.length / seconds,
    ...summaryOf(latenciesMs),
  };
}

/** Sends 50 requests a second for as long as `action` takes. None waits for another, so a stall counts in full. */
export async function whileAsking(target, protocol, bodyOf, action) {
  const session = await open(target);
  const requests = [];
  async function time(body) {
    const startMs = performance.now();
    const { failure } = await ask(session, protocol, body);
    return { failure, ms: performance.now() - startMs };
  }
  const send = () => requests.push(time(bodyOf(requests.length)));
  // The first one pays for the connection.
  send();
  await requests[0];
  send();
  const timer = setInterval(send, STEADY_PAUSE_MS);
  await action().finally(() => clearInterval(timer));
  const results = await Promise.all(requests);
  session.destroy();
  const firstFailure = results.find(({ failure }) => failure)?.failure;
  return { firstFailure, ...summaryOf(results.slice(1).map(({ ms }) => ms)) };
}

/** Calls `act` with each number below `count`, `clients` at a time. */
export async function repeat(count, act, clients = 32) {
  let next = 0;
  async function runClient() {
    while (next < count) await act(next++);
  }
  await Promise.all(Array.from({ length: clients }, runClient));
}

/** Sends `count` requests by REST. Each must get a server, unless `onAnswer` is there to judge. */
export async function askEach(target, count, requestOf, onAnswer = needServer) {
  const session = await open(target);
  const send = (index) => ask(session, PROTOCOLS.rest, JSON.stringify(requestOf(index)));
  await repeat(count, async (index) => onAnswer(await send(index))).finally(() => session.destroy());
}

export function needServer({ name, failure }) {
  if (!name) throw new Error(`a request got no server: ${failure}`);
  return name;
}
