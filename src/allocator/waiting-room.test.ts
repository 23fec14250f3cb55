import { expect, test } from 'vitest';
import { aCaller } from '../../test/support/caller.ts';
import { HARBOR, startPlane } from '../../test/support/plane.ts';
import { RegattaError } from '../domain/errors.ts';
import { FLEETS, GAME_SERVERS } from '../domain/kinds.ts';
import { MAX_WAITING } from '../domain/overload.ts';

const WAIT = { waitMs: 15_000 };

async function anEmptyHarbor() {
  const harbor = await startPlane();
  await harbor.addFleet({ server: { counters: { seats: { count: 0, capacity: 3 } } } });
  /** Each answer so far, as `who: what`. */
  const answers = [];
  const join = (who, request = {}, caller = aCaller()) => {
    harbor.ask({ ...WAIT, ...request }, caller).then(
      ({ is }) => answers.push(`${who}: ${is}`),
      ({ reason }) => answers.push(`${who}: ${reason}`),
    );
    return harbor.clock.advance();
  };
  const scale = (replicas) => harbor.change(FLEETS, { spec: { replicas } });
  return { harbor, answers, join, scale };
}

test('the first to come is served first, whatever its selector, and the rest are refused when their time is up', async () => {
  const { harbor, answers, join, scale } = await anEmptyHarbor();
  await join('picky', { selectors: [{ gameServerState: 'Ready', matchLabels: { map: 'reef' } }] });
  await join('first');
  await join('second', { selectors: [{ gameServerState: 'Ready' }] });
  await join('third');
  await scale(1);
  await scale(2);
  await harbor.clock.advance(12_999);
  expect(answers).toEqual(['first: Allocated', 'second: Allocated']);
  await harbor.clock.advance(1);
  expect(answers.slice(2)).toEqual(['picky: UnAllocated', 'third: UnAllocated']);
});

test.each([
  { by: 'a second label', selectors: [{ matchLabels: { ...HARBOR, map: 'reef' } }] },
  { by: 'a later value', selectors: [{ matchExpressions: [{ key: 'map', operator: 'In', values: ['bay', 'reef'] }] }] },
  { by: 'a key alone', selectors: [{ matchExpressions: [{ key: 'map', operator: 'Exists' }] }] },
  { by: 'a list value', selectors: [{ lists: { maps: { containsValue: 'reef' } } }] },
  { by: 'a later selector', selectors: [{ matchLabels: { map: 'bay' } }, { matchLabels: { map: 'reef' } }] },
])('a waiter is found by $by', async ({ selectors }) => {
  const { harbor, answers, join } = await anEmptyHarbor();
  await join('other', { selectors: [{ gameServerState: 'Allocated', matchLabels: { ...HARBOR, map: 'cove' } }] });
  await join('waiter', { selectors: selectors.map((selector) => ({ ...selector, gameServerState: 'Ready' })) });
  const spec = { lists: { maps: { capacity: 1, values: ['reef'] } } };
  await harbor.addServer({ labels: { ...HARBOR, map: 'reef' }, spec });
  expect(answers).toEqual(['waiter: Allocated']);
});

test('a server goes to a waiter the moment it fits, ahead of a newcomer', async () => {
  const { harbor, answers, join } = await anEmptyHarbor();
  await harbor.addServer({ name: 'solo' });
  await join('waiter');
  await harbor.patch(GAME_SERVERS, { metadata: { labels: HARBOR } }, 'solo');
  await join('newcomer', { waitMs: 0 });
  expect(answers.toSorted()).toEqual(['newcomer: UnAllocated', 'waiter: Allocated']);
});

test('one server seats as many waiters as it has room for, and a freed seat goes to the next', async () => {
  const { harbor, answers, join, scale } = await anEmptyHarbor();
  const selectors = ['Allocated', 'Ready'].map((gameServerState) => ({
    gameServerState,
    counters: { seats: { minAvailable: 1 } },
  }));
  for (const who of 'abcde') await join(who, { selectors, counters: { seats: { action: 'Increment', amount: 1 } } });
  await scale(1);
  expect(answers).toEqual(['a: Allocated', 'b: Allocated', 'c: Allocated']);
  const [{ metadata }] = await harbor.servers();
  await harbor.change(GAME_SERVERS, { status: { counters: { seats: { count: 2 } } } }, metadata.name);
  expect(answers.slice(3)).toEqual(['d: Allocated']);
  expect((await harbor.servers())[0].status.counters.seats.count).toBe(3);
});

test("the refusal comes just before the caller's deadline", async () => {
  const { harbor, answers, join } = await anEmptyHarbor();
  const endMs = harbor.clock.monotonicMs() + 2000;
  await join('hasty', {}, { ...aCaller(), remainingMs: () => endMs - harbor.clock.monotonicMs() });
  await harbor.clock.advance(1899);
  expect(answers).toEqual([]);
  await harbor.clock.advance(1);
  expect(answers).toEqual(['hasty: UnAllocated']);
});

test('a caller that left takes nothing', async () => {
  const { harbor, answers, join, scale } = await anEmptyHarbor();
  const leaving = new AbortController();
  await join('gone', {}, aCaller(leaving.signal));
  await join('next');
  leaving.abort();
  await scale(2);
  expect(answers).toEqual(['gone: Cancelled', 'next: Allocated']);
  expect(await harbor.servers('Ready')).toHaveLength(1);
});

test('a waiter whose write loses a race keeps its place', async () => {
  const { harbor, answers, join, scale } = await anEmptyHarbor();
  harbor.intercept = async (write, what, object) => {
    if (what !== 'GameServer' || object.status?.state !== 'Allocated') return write();
    harbor.intercept = (next) => next();
    await harbor.patch(GAME_SERVERS, { status: { state: 'Reserved' } }, object.metadata.name);
    throw new RegattaError('Conflict', 'changed');
  };
  await join('first');
  await join('second');
  await scale(1);
  expect(answers).toEqual([]);
  await scale(2);
  expect(answers).toEqual(['first: Allocated']);
});

test('a full queue refuses at once, and has room again when one is served', async () => {
  const { harbor, answers, join, scale } = await anEmptyHarbor();
  for (let count = 0; count < MAX_WAITING; count++) {
    harbor.ask(WAIT);
    await Promise.resolve();
  }
  await harbor.clock.advance();
  expect(await harbor.ask(WAIT)).toMatchObject({ is: 'UnAllocated', why: expect.stringContaining('waiting already') });
  await scale(1);
  await join('late');
  expect(answers).toEqual([]);
});
