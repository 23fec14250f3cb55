// Round trips to each region's ping service, measured where a player is.
import { randomUUID } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { on, once } from 'node:events';

export interface PingOptions {
  /** Round trips to each region, of which the quickest counts. 3 unless given. */
  samples?: number;
  /** For each round trip. 1 s unless given. */
  timeoutMs?: number;
}

/** A ping service answers each address 20 times a second. */
const MAX_SAMPLES = 20;

async function timeHttp(url: URL, signal: AbortSignal): Promise<number> {
  const startMs = performance.now();
  const response = await fetch(url, { signal, redirect: 'error' });
  await response.arrayBuffer();
  return response.ok ? performance.now() - startMs : Infinity;
}

async function timeUdp({ hostname, port }: URL, signal: AbortSignal): Promise<number> {
  const { address, family } = await lookup(hostname.replace(/^\[|\]$/g, ''));
  const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(Number(port), address);
    await once(socket, 'connect', { signal });
    const [packet, startMs] = [randomUUID(), performance.now()];
    socket.send(packet);
    for await (const [echo] of on(socket, 'message', { signal })) if (String(echo) === packet) break;
    return performance.now() - startMs;
  } finally {
    socket.close();
  }
}

function toUrl(region: string, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && (/^https?:$/.test(url.protocol) || (url.protocol === 'udp:' && url.port))) return url;
  throw new TypeError(`the ping service of ${region} must be like udp://host:port or http://host:port, not ${text}`);
}

/** Takes each region's URL, and gives its ping in whole ms. A region that does not answer is left out. */
export async function measurePings(
  services: Record<string, string>,
  { samples = 3, timeoutMs = 1000 }: PingOptions = {},
): Promise<Record<string, number>> {
  if (!(samples >= 1 && samples <= MAX_SAMPLES))
    throw new RangeError(`samples must be from 1 to ${MAX_SAMPLES}, not ${samples}`);
  const urls = Object.entries(services).map(([region, text]) => [region, toUrl(region, text)] as const);
  const measuring = urls.map(async ([region, url]) => {
    const time = url.protocol === 'udp:' ? timeUdp : timeHttp;
    let bestMs = Infinity;
    for (let sample = 0; sample < samples; sample++) {
      bestMs = Math.min(bestMs, await time(url, AbortSignal.timeout(timeoutMs)).catch(() => Infinity));
    }
    return [region, Math.ceil(bestMs)] as const;
  });
  return Object.fromEntries((await Promise.all(measuring)).filter(([, pingMs]) => pingMs < Infinity));
}
