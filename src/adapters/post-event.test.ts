import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { verifyMatchEvent } from '../client/match-events.ts';
import { postEvent } from './post-event.ts';

const secret = `whsec_${btoa('a key to sign with')}`;
const event = { id: 'match-1', body: JSON.stringify({ type: 'match.ended', data: { reason: 'Überfall' } }) };

async function post(answer, signal = new AbortController().signal) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ headers: request.headers, body: await text(request) });
    answer(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const failure = await postEvent({ url: `${origin}/hook?token=hidden`, secret }, event, signal).catch(
    (error) => error,
  );
  return { requests, origin, failure: failure?.message };
}

test('what is posted can be verified, but not once it is changed, nor with another secret', async () => {
  const { requests, failure } = await post((response) => response.writeHead(202).end());
  const [{ headers, body }] = requests;
  expect(failure).toBeUndefined();
  expect(verifyMatchEvent(secret, body, headers)).toEqual({ id: 'match-1', ...JSON.parse(event.body) });
  expect(verifyMatchEvent(secret, Buffer.from(body), new Headers(headers)).id).toBe('match-1');
  expect(() => verifyMatchEvent(secret, `${body} `, headers)).toThrow('signature');
  expect(() => verifyMatchEvent(btoa('some other key'), body, headers)).toThrow('signature');
});

test('a redirect is a failure, which names no more of the URL than its origin', async () => {
  const { requests, origin, failure } = await post((response) => response.writeHead(307, { location: '/b' }).end());
  expect(failure).toBe(`${origin}: status 307`);
  expect(requests).toHaveLength(1);
});

test('a receiver that never answers does not hold up a stop', async () => {
  const stopping = new AbortController();
  expect((await post(() => stopping.abort(), stopping.signal)).failure).toContain('Regatta is stopping');
});
