// What depends on time. Real remotes are in test/standalone/multicluster.test.ts.
import { expect, onTestFinished, test } from 'vitest';
import { aCaller } from '../../../test/support/caller.ts';
import { testLog } from '../../../test/support/log.ts';
import { startPlane } from '../../../test/support/plane.ts';
import { aClientSecret, aPolicy } from '../../../test/support/policies.ts';
import { CLAIMS, FLEETS, GAME_SERVERS, NODES, POLICIES, SECRETS, SETS } from '../../domain/kinds.ts';
import { MAX_WAITING } from '../../domain/overload.ts';
import { sleep } from '../../ports/clock.ts';
import { Cache } from '../../reconcile/cache.ts';
import { startAllocation } from '../start.ts';

const KEY = { idempotencyKey: 'match-1' };
const EMPTY = { is: 'UnAllocated', why: 'empty' };
const LOST = { is: 'Unknown', why: 'lost' };
const from = (source) => ({ is: 'Allocated', server: { source }, warnings: [] });

/** Two remote clusters, in this order, each giving its `answer`. */
async function aWorld(remoteTimeouts = undefined) {
  const harbor = await startPlane();
  const { store, clock } = harbor;
  const aRemote = (answer) => ({
    isDead: false,
    honoursKeys: true,
    answer,
    calls: [],
    async allocate(request, { beforeSend, timeoutMs }) {
      await beforeSend?.();
      this.calls.push({ ...request, timeoutMs });
      if (this.answer === EMPTY && request.waitMs) await sleep(clock, request.waitMs);
      return this.answer;
    },
  });
  const [near, far] = [aRemote(EMPTY), aRemote(from('far'))];
  await harbor.settled(store.create(SECRETS, aClientSecret('tls', { cert: 'cert', key: 'key' })));
  for (const [priority, name] of ['near', 'far'].entries()) {
    await harbor.add(POLICIES, aPolicy(name, { priority, secretName: 'tls', allocationEndpoints: [name] }));
  }
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const source = { store, clock, log: testLog };
  const [servers, policies] = [new Cache(GAME_SERVERS, source), new Cache(POLICIES, source)];
  await Promise.all([servers.start(stopping.signal), policies.start(stopping.signal)]);
  const remotes = { at: ({ endpoint }) => (endpoint === 'near:443' ? near : far) };
  const [fleets, sets, nodes] = [FLEETS, SETS, NODES].map((kind) => new Cache(kind, source));
  const setup = {
    ...source,
    servers,
    fleets,
    sets,
    nodes,
    policies,
    remotes,
    events: { record() {} },
    random: () => 0.5,
  };
  const { allocator } = startAllocation({ ...setup, remoteTimeouts, expiryTimeMs: clock.nowMs });
  const selectors = [{ gameServerState: 'Ready' }];
  /** Gives the source, or what went wrong. */
  const ask = (request = {}, caller = aCaller()) =>
    allocator
      .allocate({ namespace: 'default', scheduling: 'Packed', selectors, policySelector: {}, ...request }, caller)
      .then(
        (outcome) => outcome.server?.source ?? outcome.is,
        (error) => error.reason ?? Promise.reject(error),
      );
  return { ...harbor, near, far, ask };
}

test('after a lost answer a key stays with its cluster, until that has no server and the try cannot arrive', async () => {
  const { near, far, ask, settled } = await aWorld();
  near.answer = LOST;
  expect(await settled(ask(KEY))).toBe('OutcomeUnknown');
  near.answer = EMPTY;
  for (let second = 1; second < 10; second++) expect(await settled(ask(KEY))).toBe('OutcomeUnknown');
  expect(far.calls).toEqual([]);
  expect(await settled(ask(KEY))).toBe('far');
  expect(new Set(near.calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
});

test('a repeat whose answer is lost is in doubt just as the first try was', async () => {
  const { near, ask, settled } = await aWorld();
  near.answer = LOST;
  await settled(ask(KEY), 60_000);
  await settled(ask(KEY));
  near.answer = EMPTY;
  expect(await settled(ask(KEY))).toBe('OutcomeUnknown');
});

test('a key whose cluster stays dead is let go after 10 minutes', async () => {
  const { near, ask, settled } = await aWorld();
  near.answer = LOST;
  await settled(ask(KEY));
  Object.assign(near, { isDead: true, allocate: async () => ({ is: 'Failed', why: 'cannot connect' }) });
  expect(await settled(ask(KEY), 590_000)).toBe('OutcomeUnknown');
  expect(await settled(ask(KEY), 20_000)).toBe('OutcomeUnknown');
  expect(await settled(ask(KEY))).toBe('far');
});

test('a key that was refused everywhere is tied to no cluster, even if its caller then left', async () => {
  const { near, far, ask, settled, store, clock } = await aWorld();
  far.answer = EMPTY;
  expect(await settled(ask(KEY))).toBe('UnAllocated');
  expect((await store.list(CLAIMS)).items).toEqual([]);
  const leaving = new AbortController();
  const asking = ask({ ...KEY, waitMs: 5000 }, aCaller(leaving.signal));
  await clock.advance(500);
  leaving.abort();
  expect(await settled(asking)).toBe('Cancelled');
  expect(near.calls).toHaveLength(3);
  expect((await store.list(CLAIMS)).items).toEqual([]);
});

test('policies that all have weight 0 are an error, and no cluster is asked', async () => {
  const { near, far, ask, settled, change } = await aWorld();
  for (const name of ['near', 'far']) await change(POLICIES, { spec: { weight: 0 } }, name);
  expect(await settled(ask())).toBe('Misconfigured');
  expect([...near.calls, ...far.calls]).toEqual([]);
});

test('a waiting request asks every cluster before it waits, and again each second', async () => {
  const { near, far, ask, settled, clock } = await aWorld();
  expect(await settled(ask({ waitMs: 15_000 }), 0)).toBe('far');
  far.answer = EMPTY;
  const asking = ask({ waitMs: 15_000 });
  await clock.advance(2500);
  far.answer = from('far');
  expect(await settled(asking, 500)).toBe('far');
  expect(near.calls.map(({ waitMs }) => waitMs)).toEqual([0, 0, 1000, 1000, 1000]);
});

test("a wait ends in time for the last refusals to cross the world before the caller's deadline", async () => {
  const { near, far, ask, settled, clock } = await aWorld();
  far.answer = EMPTY;
  const endMs = clock.monotonicMs() + 5000;
  const caller = { ...aCaller(), remainingMs: () => endMs - clock.monotonicMs() };
  expect(await settled(ask({ waitMs: 15_000 }, caller), 4000)).toBe('UnAllocated');
  for (const { timeoutMs, waitMs } of [...near.calls, ...far.calls]) expect(timeoutMs - waitMs).toBeGreaterThan(300);
});

test('when too many wait across clusters, the next is answered at once', async () => {
  const { far, ask, settled } = await aWorld();
  far.answer = EMPTY;
  for (let count = 0; count < MAX_WAITING; count++) ask({ waitMs: 15_000 });
  expect(await settled(ask({ waitMs: 15_000 }), 0)).toBe('UnAllocated');
});

test('when every cluster is marked dead, all are tried anyway', async () => {
  const { near, far, ask, settled } = await aWorld();
  near.isDead = true;
  expect([await settled(ask()), near.calls.length]).toEqual(['far', 0]);
  far.isDead = true;
  expect([await settled(ask()), near.calls.length]).toEqual(['far', 1]);
});

test('a store that hangs does not stop forwarding', async () => {
  const { ask, settled, store } = await aWorld();
  await settled(ask(), 5000);
  store.get = () => new Promise(() => {});
  expect(await settled(ask(), 250)).toBe('far');
});

test.each([
  { timeouts: undefined, callMs: 10_000 },
  { timeouts: { callMs: 25_000 }, callMs: 25_000 },
  { timeouts: { clusterMs: 2000 }, callMs: 2000 },
])('with the time-outs $timeouts, a call to a remote may take $callMs ms', async ({ timeouts, callMs }) => {
  const { near, ask, settled } = await aWorld(timeouts);
  await settled(ask());
  expect(near.calls).toMatchObject([{ timeoutMs: callMs }]);
});
