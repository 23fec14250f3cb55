import { once } from 'node:events';
import { connect as connectHttp2, constants } from 'node:http2';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { postOn } from '../../../test/support/allocator-client.ts';
import { testLog } from '../../../test/support/log.ts';
import { MOST_PLACES } from './intake.ts';
import { startAllocatorService } from './service.ts';
import { MAX_STALLED } from './stalled-streams.ts';

const PER_CONNECTION = 1000;
const PATIENCE = { timeout: 20_000 };
const allocated = { is: 'Allocated', server: { gameServerName: 'harbor-1', metadata: {} }, warnings: [] };

/** The service over an allocator that answers the namespace `held` only when told to. */
async function start() {
  const held = [];
  const allocate = async ({ namespace }) =>
    namespace === 'held' ? new Promise((resolve) => held.push(() => resolve(allocated))) : allocated;
  const service = await startAllocatorService({ allocator: { allocate }, host: '127.0.0.1', port: 0, log: testLog });
  onTestFinished(() => service.close());
  function connect(settings) {
    const session = connectHttp2(`http://127.0.0.1:${service.port}`, { settings }).on('error', () => {});
    onTestFinished(() => session.destroy());
    return session;
  }
  let session;
  const many = (count, send, settings) =>
    Array.from({ length: count }, (_, index) => {
      if (index % PER_CONNECTION === 0) session = connect(settings);
      return send(session);
    });
  return { held, many, ask: (body = {}) => postOn(connect(), body) };
}

const statusesOf = async (answers) => new Set((await Promise.all(answers)).map(({ status }) => status));

test('with every place taken, the next is refused as safe to retry, until they are free again', async () => {
  const { held, many, ask } = await start();
  const answers = many(MOST_PLACES, (session) => postOn(session, { namespace: 'held' }));
  await expect.poll(() => held.length, PATIENCE).toBe(MOST_PLACES);
  expect(await ask()).toMatchObject({
    status: 503,
    body: { code: 14 },
    headers: { 'regatta-idempotency': 'honoured' },
  });
  for (const answer of held) answer();
  expect(await statusesOf([...answers, Promise.all(answers).then(() => ask())])).toEqual(new Set([200]));
});

test('requests that wait for a server keep nobody out', async () => {
  const { held, many, ask } = await start();
  const waiting = { namespace: 'held', metadata: { annotations: { 'regatta.dev/wait': '1m' } } };
  const answers = many(MOST_PLACES + 100, (session) => postOn(session, waiting));
  await expect.poll(() => held.length, PATIENCE).toBe(answers.length);
  expect((await ask()).status).toBe(200);
  for (const answer of held) answer();
  expect(await statusesOf(answers)).toEqual(new Set([200]));
});

test('requests that never end keep nobody out, and only so many are kept', async () => {
  const { held, many, ask } = await start();
  const older = ask({ namespace: 'held' });
  await expect.poll(() => held.length).toBe(1);
  const streams = many(MAX_STALLED + 500, (session) =>
    session.request({ ':method': 'POST', ':path': '/gameserverallocation' }).on('error', () => {}),
  );
  await expect.poll(() => streams.filter(({ closed }) => closed).length, PATIENCE).toBe(500);
  expect(streams.find(({ closed }) => closed).rstCode).toBe(constants.NGHTTP2_REFUSED_STREAM);
  held[0]();
  expect(await statusesOf([older, ask()])).toEqual(new Set([200]));
});

test('of answers that are not read, only so many refusals are kept, and every allocation', async () => {
  const { many, ask } = await start();
  const postUnread = (count, path) =>
    many(
      count,
      (session) =>
        session
          .request({ ':method': 'POST', ':path': path })
          .on('error', () => {})
          .end(),
      { initialWindowSize: 0 },
    );
  const [allocation] = postUnread(1, '/gameserverallocation');
  await once(allocation, 'response');
  const streams = postUnread(MAX_STALLED + 500, '/nowhere');
  await expect.poll(() => streams.filter(({ closed }) => closed).length, PATIENCE).toBe(500);
  expect((await ask()).status).toBe(200);
  allocation.session.settings({ initialWindowSize: 65_535 });
  expect(await json(allocation)).toMatchObject({ gameServerName: 'harbor-1' });
});
