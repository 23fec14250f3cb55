// A matchmaker's receiver of match events.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { verifyMatchEvent } from '../../src/client/match-events.ts';

export const aReceiverSecret = ({ url, secret }, name = 'receiver', namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  data: { url: btoa(url), secret: btoa(secret) },
});

/** `mood` gives, for each post: `takes`, `refuses` (503), or `hangsUp` (takes it, and never says so). */
export async function startReceiver(address = '127.0.0.1') {
  const receiver = {
    secret: `whsec_${randomBytes(32).toString('base64')}`,
    url: '',
    mood: () => 'takes',
    /** Repeats too. */
    events: [],
    /** By the label `match`. */
    about: (match) => receiver.events.filter(({ data }) => data.labels.match === match),
  };
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    const mood = receiver.mood();
    if (!body || mood === 'refuses') return response.writeHead(503).end();
    receiver.events.push(verifyMatchEvent(receiver.secret, body, request.headers));
    if (mood === 'hangsUp') request.socket.destroy();
    else response.writeHead(204).end();
  });
  await once(server.listen(0, address), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  receiver.url = `http://${address}:${server.address().port}/events`;
  return receiver;
}
