import { once } from 'node:events';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { aStatus, startMockApi } from '../../../test/support/mock-api.ts';
import { KubeClient } from './client.ts';
import { BACKGROUND_LIMIT, URGENT_LIMIT, YIELDING_LIMIT } from './lanes.ts';

const READ = { path: '/thing' };
const WRITE = { method: 'PUT', path: '/thing', body: { a: 1 } };

function connect(options, patience) {
  const client = new KubeClient(options, patience);
  onTestFinished(() => client.close());
  return client;
}

async function setUp(answer, patience) {
  const api = await startMockApi(answer);
  return { ...api, client: connect(api.options, patience) };
}

const outcomeOf = (promise) =>
  promise.then(
    () => 'done',
    ({ reason }) => reason,
  );

describe('a failure says whether a write may have landed', () => {
  const replying = (code, body) => (call) => call.reply(code, body);
  const webhookDown = 'Internal error occurred: failed calling webhook "mutations.agones.dev": connection refused';

  test.each([
    { rule: 'a reset after the request', answer: ({ socket }) => socket.destroy(), write: 'OutcomeUnknown' },
    {
      rule: 'an answer that is cut short',
      answer: ({ response, socket }) => response.write('{"a"', () => socket.destroy()),
      write: 'OutcomeUnknown',
    },
    { rule: 'an answer that is not JSON', answer: replying(200, '<html>'), write: 'OutcomeUnknown' },
    {
      rule: 'a failure in etcd',
      answer: replying(500, aStatus(500, '', 'etcdserver: request timed out')),
      write: 'OutcomeUnknown',
    },
    { rule: "the server's own timeout", answer: replying(504, aStatus(504, 'Timeout')), write: 'OutcomeUnknown' },
    { rule: "a proxy's 503", answer: replying(503, 'upstream reset'), write: 'OutcomeUnknown' },
    {
      rule: "the API server's 503",
      answer: replying(503, aStatus(503, 'ServiceUnavailable')),
      write: 'ServiceUnavailable',
    },
    {
      rule: 'a webhook that is down',
      answer: replying(500, aStatus(500, 'InternalError', webhookDown)),
      write: 'ServiceUnavailable',
    },
    { rule: 'a refusal', answer: replying(409, aStatus(409, 'Conflict')), write: 'Conflict', read: 'Conflict' },
  ])('$rule: $write', async ({ answer, write, read = 'ServiceUnavailable' }) => {
    const { client, calls } = await setUp(answer);
    expect(await outcomeOf(client.request(WRITE))).toBe(write);
    expect(calls).toHaveLength(1);
    expect(await outcomeOf(client.request(READ))).toBe(read);
    expect(await outcomeOf(client.request({ ...WRITE, query: { dryRun: 'All' } }))).toBe(read);
  });

  test.each([
    { rule: 'before its answer', stall: () => {} },
    { rule: 'within its answer', stall: ({ response }) => response.write('{') },
  ])('a write that stalls $rule: OutcomeUnknown', async ({ stall }) => {
    const answer = (call, n) => (n === 1 ? call.reply(200, {}) : stall(call));
    const { client } = await setUp(answer, { urgentStallMs: 100 });
    await client.request(READ);
    expect(await outcomeOf(client.request({ ...WRITE, lane: 'urgent' }))).toBe('OutcomeUnknown');
  });

  test('a refused connection: ServiceUnavailable', async () => {
    const { client, close, options } = await setUp(() => {});
    close();
    const error = await client.request(WRITE).catch((error) => error);
    expect(error).toMatchObject({ reason: 'ServiceUnavailable', message: expect.stringContaining(options.url) });
  });

  test('a handshake that never ends: ServiceUnavailable', async () => {
    const mute = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
    onTestFinished(() => void mute.close());
    await once(mute, 'listening');
    const client = connect({ url: `https://127.0.0.1:${mute.address().port}` }, { stallMs: 50 });
    expect(await outcomeOf(client.request(WRITE))).toBe('ServiceUnavailable');
  });

  test('a server that is not trusted is sent nothing: ServiceUnavailable', async () => {
    const { options, calls } = await startMockApi((call) => call.reply(200, {}));
    expect(await outcomeOf(connect({ url: options.url }).request(WRITE))).toBe('ServiceUnavailable');
    await connect(options).request(READ);
    expect(calls.map(({ method }) => method)).toEqual(['GET']);
  });
});

describe('connections', () => {
  test('one connection serves request after request, each with the current token', async () => {
    const { options, calls } = await startMockApi((call) => call.reply(200, { echo: call.body }));
    const tokens = ['one', 'two'];
    const client = connect({ ...options, url: `${options.url}/prefix/`, token: () => tokens.shift() });
    expect(await client.request({ ...WRITE, body: 'Ærø ⛵' })).toEqual({ echo: 'Ærø ⛵' });
    await client.request({ ...READ, query: { a: 'x&y=z', b: undefined } });
    expect(calls.map(({ headers }) => headers.authorization)).toEqual(['Bearer one', 'Bearer two']);
    expect(calls[1]).toMatchObject({ path: '/prefix/thing', query: { a: 'x&y=z' } });
    expect(calls[1].socket).toBe(calls[0].socket);
  });

  test('when a pooled connection breaks, a read is sent again and a write is not', async () => {
    const { client, calls } = await setUp((call, n) => (n % 2 ? call.reply(200, {}) : call.socket.destroy()));
    await client.request(READ);
    expect(await outcomeOf(client.request(READ))).toBe('done');
    expect(await outcomeOf(client.request(WRITE))).toBe('OutcomeUnknown');
    expect(calls.map(({ method }) => method)).toEqual(['GET', 'GET', 'GET', 'PUT']);
  });

  test('the client closes an idle connection before the server would', async () => {
    const { client, calls } = await setUp((call) => call.reply(200, {}, { 'keep-alive': 'timeout=2' }));
    await client.request(READ);
    await once(calls[0].socket, 'end');
    expect(await outcomeOf(client.request(WRITE))).toBe('done');
  });

  test('a stream may be quiet for longer than a request', async () => {
    const { client, calls } = await setUp((call, n) => n === 1 && call.response.write('one '), { urgentStallMs: 1000 });
    const stream = await client.stream({ ...READ, lane: 'urgent' });
    expect(await outcomeOf(client.request({ ...READ, lane: 'urgent' }))).toBe('ServiceUnavailable');
    calls[0].response.end('two');
    expect(await text(stream)).toBe('one two');
  });

  test('warnings are passed on', async () => {
    const warning = ['299 - "no key \\"crew\\", so skipped"', '299 - "second"'];
    const { client } = await setUp((call) => call.reply(200, {}, { warning }));
    const seen = [];
    await client.request({ ...READ, onWarning: (text) => seen.push(text) });
    expect(seen).toEqual(['no key "crew", so skipped', 'second']);
  });

  test('only HTTPS is spoken', () => {
    expect(() => new KubeClient({ url: 'http://127.0.0.1:8001' })).toThrow(/must be an https/);
  });
});

describe('429', () => {
  const throttle = (call, seconds) => call.reply(429, 'Too many requests', { 'retry-after': seconds });

  test('a write is sent again after Retry-After', async () => {
    const times = [];
    const { client } = await setUp((call, n) => {
      times.push(performance.now());
      return n === 1 ? throttle(call, 1) : call.reply(200, call.body);
    });
    expect(await client.request(WRITE)).toEqual(WRITE.body);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });

  test('an urgent write does not wait long, and no request waits for ever', async () => {
    const { client, calls } = await setUp((call, n) => throttle(call, n === 1 ? 8 : 0), { throttledMs: 290 });
    expect(await outcomeOf(client.request({ ...WRITE, lane: 'urgent' }))).toBe('TooManyRequests');
    expect(calls).toHaveLength(1);
    expect(await outcomeOf(client.request(WRITE))).toBe('TooManyRequests');
    expect(calls).toHaveLength(4);
  });
});

test('urgent writes and reads pass a backlog, which slows while they are active and then drains', async () => {
  let isHolding = true;
  const { client, calls } = await setUp((call) => (isHolding && call.method === 'PUT') || call.reply(200, {}));
  const send = (lane, count) =>
    Array.from({ length: count }, () => client.request({ ...WRITE, path: `/${lane}`, lane }));
  const held = (lane) => calls.filter(({ path, response }) => path === `/${lane}` && !response.writableEnded);
  const expectHeld = async (lane, count) => {
    await expect.poll(() => held(lane).length).toBeGreaterThanOrEqual(count);
    await client.request(READ);
    expect(held(lane)).toHaveLength(count);
  };

  const background = send('background', 3 * BACKGROUND_LIMIT);
  await expectHeld('background', BACKGROUND_LIMIT);
  const urgent = send('urgent', URGENT_LIMIT + 5);
  await expectHeld('urgent', URGENT_LIMIT);

  for (const call of held('background')) call.reply(200, {});
  await Promise.all(background.slice(0, BACKGROUND_LIMIT));
  await expectHeld('background', YIELDING_LIMIT);

  isHolding = false;
  for (const call of [...held('urgent'), ...held('background')]) call.reply(200, {});
  await Promise.all([...urgent, ...background]);
});
