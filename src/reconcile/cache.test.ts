import { expect, onTestFinished, test } from 'vitest';
import { FakeClock } from '../../test/support/clock.ts';
import { testLog } from '../../test/support/log.ts';
import { aFleet } from '../../test/support/objects.ts';
import { memoryStore } from '../../test/support/store.ts';
import { RegattaError } from '../domain/errors.ts';
import { FLEETS } from '../domain/kinds.ts';
import { fromStatus } from '../wire/status.ts';
import { Cache } from './cache.ts';

const scaled = (fleet, replicas) => ({ ...fleet, spec: { ...fleet.spec, replicas } });

/** A cache whose watch delivers only when the test says so. */
async function aLaggingCache() {
  const clock = new FakeClock();
  const store = await memoryStore({ clock });
  const held = [];
  const watch = store.watch.bind(store);
  let breakWatch;
  store.watch = (kind, query, onEvent, signal) =>
    new Promise((_, reject) => {
      const ending = new AbortController();
      watch(kind, query, (event) => held.push(() => onEvent(event)), AbortSignal.any([signal, ending.signal]));
      breakWatch = (reason) => {
        ending.abort();
        held.length = 0;
        reject(new RegattaError(reason, 'the watch broke'));
      };
    });
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const cache = new Cache(FLEETS, { store, clock, log: testLog });
  const changes = [];
  cache.onChange((before, after) => changes.push(`${before?.spec.replicas ?? '-'}>${after?.spec.replicas ?? '-'}`));
  await cache.start(stopping.signal);
  const deliver = () => {
    for (const next of held.splice(0)) next();
  };
  return { clock, store, cache, changes, deliver, breakWatch: (reason) => breakWatch(reason) };
}

test('its own writes show at once, and late events neither undo nor revive them', async () => {
  const { cache, changes, deliver } = await aLaggingCache();
  await cache.delete(await cache.update(scaled(await cache.create(aFleet({ replicas: 1 })), 2)));
  deliver();
  expect(changes).toEqual(['->1', '1>2', '2>-']);
});

test('a relist after an expired watch reports what changed, went, or came back under its name', async () => {
  const { clock, store, cache, changes, breakWatch } = await aLaggingCache();
  const [, b, c, d] = await Promise.all(
    ['a', 'b', 'c', 'd'].map((name, replicas) => cache.create(aFleet({ name, replicas }))),
  );
  changes.length = 0;
  await Promise.all([
    store.update(FLEETS, scaled(b, 7)),
    store.delete(FLEETS, c.metadata),
    store.delete(FLEETS, d.metadata),
  ]);
  await store.create(FLEETS, aFleet({ name: 'c', replicas: 8 }));
  breakWatch('Expired');
  await clock.advance(1000);
  expect(changes).toEqual(['1>7', '2>-', '->8', '3>-']);
});

test('it is stale from a broken watch until the next one speaks, and misses nothing', async () => {
  const { clock, store, cache, changes, deliver, breakWatch } = await aLaggingCache();
  await store.create(FLEETS, aFleet({ replicas: 1 }));
  breakWatch('ServiceUnavailable');
  await clock.advance(1000);
  expect(cache.isFresh).toBe(false);
  deliver();
  expect([cache.isFresh, changes]).toEqual([true, ['->1']]);
});

test('a 404 that names no object does not make it forget one', async () => {
  const { store, cache } = await aLaggingCache();
  const fleet = await cache.create(aFleet());
  store.get = store.delete = () => Promise.reject(fromStatus(404, '404 page not found'));
  await expect(cache.refresh(fleet.metadata)).rejects.toThrow('404');
  await expect(cache.delete(fleet)).rejects.toThrow('404');
  expect(cache.get(fleet.metadata)).toBe(fleet);
});

/** A cache of a store that does to each watch what `open` says. It notes when each was asked for. */
async function aCacheWatching(open, setup) {
  const clock = new FakeClock();
  const askedAtMs = [];
  const startMs = clock.monotonicMs();
  const store = {
    list: async () => ({ items: [], resourceVersion: '1' }),
    watch: (_kind, _query, onEvent, signal) =>
      new Promise((resolve, reject) => {
        askedAtMs.push(clock.monotonicMs() - startMs);
        signal.addEventListener('abort', resolve);
        open({ clock, reject, greet: () => signal.aborted || onEvent({ type: 'BOOKMARK', resourceVersion: '1' }) });
      }),
  };
  const cache = new Cache(FLEETS, { store, clock, log: { ...testLog, warn() {} }, ...setup });
  await cache.start(new AbortController().signal);
  return { clock, cache, askedAtMs };
}

test.each([
  { rule: 'a quiet watch is replaced', open: ({ greet }) => greet(), asked: [0, 2000, 4000, 6000], isFresh: true },
  { rule: 'a store that stays silent makes it stale', open() {}, asked: [0, 2000, 6000], isFresh: false },
  {
    rule: 'a slow store gets time',
    open: ({ clock, greet }) => clock.after(3000, greet),
    asked: [0, 2000],
    isFresh: true,
  },
])('where silence is distrusted, $rule', async ({ open, asked, isFresh }) => {
  const { clock, cache, askedAtMs } = await aCacheWatching(open, { distrustsSilence: true });
  await clock.advance(6500);
  expect([askedAtMs, cache.isFresh]).toEqual([asked, isFresh]);
});

test('caches that lose the store together do not return together', async () => {
  const returns = [];
  for (const chance of [0.1, 0.9]) {
    const refuse = ({ reject }) => reject(new RegattaError('ServiceUnavailable', 'it is down'));
    const { clock, askedAtMs } = await aCacheWatching(refuse, { random: () => chance });
    await clock.advance(10_000);
    returns.push(...askedAtMs.slice(1));
  }
  expect(returns.length).toBeGreaterThan(10);
  expect(new Set(returns).size).toBe(returns.length);
});

test.each([
  { rule: 'end', end: () => {} },
  { rule: 'fail', end: () => Promise.reject(new RegattaError('InternalError', 'no storage')) },
])('it backs off from watches that open and then $rule at once', async ({ end }) => {
  const { clock, store, cache, breakWatch } = await aLaggingCache();
  let watches = 0;
  store.watch = async (_kind, { resourceVersion }, onEvent) => {
    watches++;
    onEvent({ type: 'BOOKMARK', resourceVersion });
    return end();
  };
  breakWatch('ServiceUnavailable');
  await clock.advance(10_000);
  expect(watches).toBeLessThan(12);
  expect(cache.isFresh).toBe(false);
});
