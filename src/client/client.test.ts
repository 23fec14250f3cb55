import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { aCertificate } from '../../test/support/certificates.ts';
import { startProxy } from '../../test/support/remotes.ts';
import { serve } from '../../test/support/web.ts';
import { AllocatorClient } from './client.ts';

const tls = await aCertificate({ name: 'localhost' });
const KEY = 'regatta.dev/idempotency-key';
const SERVER = { gameServerName: 'harbor-1', counters: { seats: { count: '1', capacity: '8' } }, lists: {} };
const NO_EFFECT = { 'regatta-effect': 'none' };
const REPLIES = {
  server: [200, SERVER],
  nothing: [429, { code: 8, message: 'there is no available GameServer to allocate' }],
  nothingAs503: [503, { code: 14, message: 'there is no available GameServer to allocate' }],
  nothingAs200: [200, { gameServerName: '' }],
  released: [200, { released: true }],
  invalid: [400, { code: 3, message: 'scheduling: unknown' }],
  invalidInAgones: [500, { code: 422, message: 'invalid' }],
  noPolicy: [500, { code: 2, message: 'no policy' }],
  contention: [409, { code: 10, message: 'contention' }],
  overload: [503, { code: 14, message: 'overload' }, NO_EFFECT],
  unavailable: [503, { code: 14, message: 'the outcome is unknown' }],
};

/** Answers by the script, whose last step repeats. Probes are answered apart, and not counted as tries. */
async function anAllocator(script, { honoursKeys = true, ...options } = {}) {
  const tries = [];
  const url = await serve(async (request, response) => {
    const body = await json(request);
    const isProbe = body.gameServerSelectors?.[0].matchLabels['regatta.dev/probe'];
    if (!isProbe)
      tries.push({
        ...body.metadata?.annotations,
        timeout: request.headers['grpc-timeout'],
        authorization: request.headers.authorization,
      });
    const step = isProbe ? 'nothing' : (script[tries.length - 1] ?? script.at(-1));
    if (step === 'silence') return;
    if (step === 'cut') return void request.socket.destroy();
    if (step === 'proxy') return void response.writeHead(502).end('<h1>Bad Gateway</h1>');
    const headers = { 'content-type': 'application/json', ...(honoursKeys && { 'regatta-idempotency': 'honoured' }) };
    if (step === 'half') return void response.writeHead(200, headers).write('{"game', () => request.socket.destroy());
    response.writeHead(REPLIES[step][0], { ...headers, ...REPLIES[step][2] }).end(JSON.stringify(REPLIES[step][1]));
  }, tls);
  const proxy = await startProxy(() => Number(new URL(url).port));
  const client = new AllocatorClient({
    url: `https://${proxy.endpoint}`,
    servername: 'localhost',
    ca: tls.cert,
    ...options,
  });
  onTestFinished(() => client.close());
  return { tries, proxy, client, ask: (how = {}) => client.allocate({}, how).catch((error) => error) };
}

const LOSSES = ['cut', 'half', 'proxy', 'unavailable', 'silence'];
const impatience = (loss) => (loss === 'silence' ? { tryTimeoutMs: 1000 } : {});

test.each(LOSSES)('an unknown outcome (%s) is retried with the same key', async (loss) => {
  const { ask, tries } = await anAllocator([loss, 'server'], impatience(loss));
  const { key, server } = await ask();
  expect(server).toMatchObject({ gameServerName: 'harbor-1', counters: { seats: { count: 1, capacity: 8 } } });
  expect(tries.map((each) => each[KEY])).toEqual([key, key]);
});

test.each(LOSSES)('an unknown outcome (%s) is not retried where keys are not honoured', async (loss) => {
  const { ask, tries } = await anAllocator([loss, 'server'], { honoursKeys: false, ...impatience(loss) });
  expect(await ask()).toMatchObject({ name: 'AllocationError', reason: 'Unavailable', mayHaveAllocated: true });
  expect(tries).toHaveLength(1);
});

test('what took no server is retried, even where keys are not honoured', async () => {
  const { ask, proxy } = await anAllocator(['contention', 'server'], { honoursKeys: false });
  proxy.mode = 'closed';
  const asking = ask();
  await expect.poll(() => proxy.connections).toBeGreaterThan(1);
  proxy.mode = 'open';
  expect(await asking).toMatchObject({ is: 'Allocated' });
});

test.each([
  ['nothing', { is: 'UnAllocated' }],
  ['nothingAs503', { is: 'UnAllocated' }],
  ['nothingAs200', { is: 'UnAllocated' }],
  ['invalid', { reason: 'Rejected', message: 'scheduling: unknown', mayHaveAllocated: false }],
  ['noPolicy', { reason: 'Rejected', mayHaveAllocated: false }],
  ['invalidInAgones', { reason: 'Rejected' }],
])('the answer "%s" is final', async (reply, result) => {
  const { ask, tries } = await anAllocator([reply, 'server']);
  expect(await ask()).toMatchObject(result);
  expect(tries).toHaveLength(1);
});

test('overload is waited out, and leaves no doubt', async () => {
  const { ask } = await anAllocator(['overload', 'overload', 'overload', 'overload', 'invalid']);
  expect(await ask()).toMatchObject({ reason: 'Rejected', mayHaveAllocated: false });
});

test('a deadline that ends the retries does not hide their cause', async () => {
  const { ask, tries } = await anAllocator(['overload', 'silence']);
  expect((await ask({ timeoutMs: 1500 })).message).toContain(tries.length > 0 ? 'overload' : 'no answer');
});

test('an allocator that cannot be trusted is sent nothing', async () => {
  const { ask, proxy } = await anAllocator(['server'], { ca: (await aCertificate({ name: 'other' })).cert });
  expect(await ask()).toMatchObject({ reason: 'Rejected', mayHaveAllocated: false });
  expect(proxy.connections).toBe(1);
});

test('each call has a key of its own, and they share a connection', async () => {
  const { ask, tries, proxy } = await anAllocator(['server']);
  const keys = [(await ask()).key, (await ask()).key, (await ask({ key: 'ö\n' })).key];
  expect(tries.map((each) => each[KEY])).toEqual(keys);
  expect([new Set(keys).size, keys[2], proxy.connections]).toEqual([3, 'ö\n', 1]);
});

test('a retry waits only for what is left, and no try outlasts the deadline', async () => {
  const { ask, tries } = await anAllocator(['unavailable', 'server']);
  await ask({ waitMs: 20_000, timeoutMs: 25_000 });
  const [first, second] = tries.map((each) => Number.parseInt(each['regatta.dev/wait'], 10));
  expect(second).toBeLessThan(first);
  for (const { timeout } of tries) expect(Number.parseInt(timeout, 10)).toBeLessThanOrEqual(25_000);
});

test('the deadline ends the call, and the error says that nothing was sent', async () => {
  const { ask, proxy } = await anAllocator(['server']);
  proxy.mode = 'silent';
  expect(await ask({ timeoutMs: 100, key: 'm1' })).toMatchObject({
    reason: 'Unavailable',
    key: 'm1',
    mayHaveAllocated: false,
  });
});

test('a signal ends the call, before it is sent or after', async () => {
  const { ask, tries } = await anAllocator(['silence']);
  expect(await ask({ signal: AbortSignal.abort() })).toMatchObject({ reason: 'Aborted', mayHaveAllocated: false });
  const leaving = new AbortController();
  const asking = ask({ signal: leaving.signal });
  await expect.poll(() => tries).toHaveLength(1);
  leaving.abort();
  expect(await asking).toMatchObject({ reason: 'Aborted', mayHaveAllocated: true });
});

test.each([{ waitMs: -1 }, { waitMs: 600_001 }, { noShowMs: 0 }, { timeoutMs: Number.NaN }])(
  '%o is refused by name',
  async (how) => {
    const { ask } = await anAllocator(['server']);
    expect((await ask(how)).message).toMatch(`${Object.keys(how)} must be`);
  },
);

test('a token is asked for before each try', async () => {
  const tokens = ['old\n', 'new'];
  const { ask, tries } = await anAllocator(['overload', 'server'], { token: async () => tokens.shift() });
  await ask();
  expect(tries.map(({ authorization }) => authorization)).toEqual(['Bearer old', 'Bearer new']);
});

test('pings and limits travel as annotations, less a region that some player cannot reach', async () => {
  const { ask, tries } = await anAllocator(['server']);
  const pings = [
    { eu: 20, us: 110, asia: 9 },
    { eu: 35, us: 90 },
  ];
  await ask({ pings, maxLatencyMs: 80, noShowMs: 120_000, idleMs: Infinity, maxDurationMs: 1.5 });
  expect(tries[0]).toMatchObject({
    'regatta.dev/latencies': '{"eu":[20,35],"us":[110,90]}',
    'regatta.dev/max-latency': '80ms',
    'regatta.dev/no-show': '120000ms',
    'regatta.dev/idle': 'never',
    'regatta.dev/max-duration': '2ms',
  });
});

test('a release is retried after any loss, but not after a refusal', async () => {
  const { client } = await anAllocator(['cut', 'unavailable', 'released', 'invalid']);
  const match = { server: { gameServerName: 'harbor-1' } };
  expect(await client.release(match)).toBe(true);
  await expect(client.release(match)).rejects.toMatchObject({ reason: 'Rejected' });
});
