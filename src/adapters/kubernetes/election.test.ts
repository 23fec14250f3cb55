import { expect, test } from 'vitest';
import { bareStore } from '../../../test/support/bare-store.ts';
import { FakeClock } from '../../../test/support/clock.ts';
import { testLog } from '../../../test/support/log.ts';
import { RegattaError } from '../../domain/errors.ts';
import { acquireLeadership, LEASE_NAME, LEASES } from './election.ts';

const LOCK = { namespace: 'default', name: LEASE_NAME };
const never = () => new Promise(() => {});

async function setUp() {
  const clock = new FakeClock();
  const store = await bareStore(LEASES, clock);

  /** `link` is the candidate's own way to the store, which a test may break. */
  async function join(identity, { ownClock = clock, faults = {} } = {}) {
    const methods = ['get', 'list', 'watch', 'create', 'update'].map((name) => [name, store[name].bind(store)]);
    const link = { ...Object.fromEntries(methods), ...faults };
    const waiting = new AbortController();
    const setup = { store: link, clock: ownClock, log: { ...testLog, error() {} }, namespace: 'default', identity };
    const candidate = { link, giveUp: () => waiting.abort(), leads: () => candidate.leadership?.isHeld() ?? false };
    candidate.done = acquireLeadership(setup, waiting.signal).then((won) => (candidate.leadership = won));
    await clock.advance();
    return candidate;
  }
  return { clock, store, join, lease: async () => (await store.get(LEASES, LOCK)).spec };
}

test('of candidates that start together one leads, for as long as it runs', async () => {
  const { clock, join, lease } = await setUp();
  const all = await Promise.all(['a', 'b', 'c'].map((name) => join(name)));
  await clock.advance(120_000);
  expect(all.map(({ leads }) => leads())).toEqual([true, false, false]);
  expect(await lease()).toEqual({
    holderIdentity: 'a',
    leaseDurationSeconds: 15,
    leaseTransitions: 0,
    acquireTime: '2030-01-01T00:00:00.000000Z',
    renewTime: '2030-01-01T00:02:00.000000Z',
  });
});

test('a released lease is taken with no time passing', async () => {
  const { clock, join, lease } = await setUp();
  const [a, b] = [await join('a'), await join('b')];
  await a.leadership.release();
  await clock.advance();
  expect([a.leadership.signal.aborted, b.leads()]).toEqual([true, true]);
  expect(await lease()).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
});

test.each([
  { rule: 'fail', update: () => Promise.reject(new RegattaError('ServiceUnavailable', 'down')) },
  { rule: 'hang', update: never },
])('a leader whose renewals $rule stops after 10 s, and a standby starts after 15', async ({ update }) => {
  const { clock, join } = await setUp();
  const [a, b] = [await join('a'), await join('b')];
  a.link.update = update;
  const after = async (ms) => clock.advance(ms).then(() => [!a.leadership.signal.aborted, b.leads()]);
  expect(await after(9_999)).toEqual([true, false]);
  expect(await after(1)).toEqual([false, false]);
  expect(await after(4_999)).toEqual([false, false]);
  expect(await after(1)).toEqual([false, true]);
});

test('a renewal that hangs, or lands with no answer, costs nothing even with a dead watch', async () => {
  const { clock, store, join } = await setUp();
  const a = await join('a', { faults: { watch: never } });
  const faults = [never, (...write) => store.update(...write).then(never)];
  a.link.update = (...write) => (faults.shift() ?? store.update.bind(store))(...write);
  await clock.advance(60_000);
  expect(a.leads()).toBe(true);
});

test('a frozen leader knows that it has lost before any of its timers fires', async () => {
  const { clock, join } = await setUp();
  const ownClock = { ...clock, after: () => () => {} };
  const a = await join('a', { ownClock });
  await clock.advance(10_000);
  expect([a.leads(), a.leadership.signal.aborted]).toEqual([false, true]);
});

test('a standby with a dead watch never takes a live lease, and still takes a free one', async () => {
  const { clock, join } = await setUp();
  const [a, b] = [await join('a'), await join('b', { faults: { watch: never } })];
  await clock.advance(60_000);
  expect([a.leads(), b.leads()]).toEqual([true, false]);
  await a.leadership.release();
  await clock.advance(15_000);
  expect(b.leads()).toBe(true);
});

test('a leader stops as soon as its lease is given to another, and does not release that one', async () => {
  const { clock, store, join, lease } = await setUp();
  const a = await join('a');
  await store.patch(LEASES, LOCK, { type: 'merge', body: { spec: { holderIdentity: 'z' } } });
  await clock.advance();
  expect(a.leadership.signal.aborted).toBe(true);
  await a.leadership.release();
  expect(await lease()).toMatchObject({ holderIdentity: 'z' });
});

test('a leader that restarts under its name leads again at once', async () => {
  const { clock, join } = await setUp();
  (await join('a')).link.update = never;
  await clock.advance(3000);
  expect((await join('a')).leads()).toBe(true);
});

test('a release meets a renewal that it had not heard of, and still hands over', async () => {
  const { store, join, lease } = await setUp();
  const a = await join('a', { faults: { watch: never } });
  await store.patch(LEASES, LOCK, { type: 'merge', body: { spec: { renewTime: 'later' } } });
  await a.leadership.release();
  expect(await lease()).toMatchObject({ holderIdentity: '' });
});

test.each([
  { rule: 'behind a leader', faults: {} },
  { rule: 'for an API server that does not answer', faults: { list: never } },
])('a candidate can stop waiting $rule', async ({ faults }) => {
  const { join, lease } = await setUp();
  await join('a');
  const b = await join('b', { faults });
  b.giveUp();
  expect(await b.done).toBeUndefined();
  expect(await lease()).toMatchObject({ holderIdentity: 'a' });
});
