import { describe, expect, test } from 'vitest';
import { aCaller } from '../../test/support/caller.ts';
import { HARBOR, startPlane } from '../../test/support/plane.ts';
import { RegattaError } from '../domain/errors.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';

const SEATS = { counters: { seats: { capacity: 4 } } };
const takeSeat = {
  selectors: ['Allocated', 'Ready'].map((gameServerState) => ({
    gameServerState,
    counters: { seats: { minAvailable: 1 } },
  })),
  counters: { seats: { action: 'Increment', amount: 1 } },
};
const isAllocation = (object) => object.status?.state === 'Allocated';
const seatCounts = async (harness) => (await harness.servers()).map(({ status }) => status.counters.seats.count).sort();

async function aHarbor(replicas, server = SEATS) {
  const harness = await startPlane();
  await harness.addFleet({ replicas, server });
  harness.writes.length = 0;
  return harness;
}

/** Puts a fault in the way of the first allocation's write only. */
function once(harness, fault) {
  harness.intercept = (write, _, object) => {
    if (!isAllocation(object)) return write();
    harness.intercept = (next) => next();
    return fault(write, object);
  };
}

test('a burst of seats fills as few servers as will do, in few writes, and each caller sees its own count', async () => {
  const harness = await aHarbor(5);
  const outcomes = await harness.allocate(10, takeSeat);
  expect(outcomes.map(({ server }) => server.counters.seats.count)).toEqual([1, 2, 3, 4, 1, 2, 3, 4, 1, 2]);
  expect(await seatCounts(harness)).toEqual([0, 0, 2, 4, 4]);
  expect(harness.writes.filter((what) => what === 'GameServer')).toHaveLength(3);
});

describe('faults', () => {
  const lost = () => new RegattaError('OutcomeUnknown', 'the reply was lost');
  const touch = (harness, { metadata }) =>
    harness.patch(GAME_SERVERS, { metadata: { labels: { by: 'game' } } }, metadata.name);

  test.each([
    { rule: 'a conflict', fault: (harness) => (write, object) => touch(harness, object).then(write) },
    { rule: 'a write that landed unanswered', fault: () => (write) => write().then(() => Promise.reject(lost())) },
    { rule: 'a write that was lost', fault: () => () => Promise.reject(lost()) },
    {
      rule: 'a write that landed unanswered, and was followed by another',
      fault: (harness) => (write, object) =>
        write()
          .then(() => touch(harness, object))
          .then(() => Promise.reject(lost())),
    },
  ])('after $rule, every seat is taken exactly once', async ({ fault }) => {
    const harness = await aHarbor(2);
    once(harness, fault(harness));
    expect((await harness.allocate(6, takeSeat)).map(({ is }) => is)).toEqual(Array(6).fill('Allocated'));
    expect((await seatCounts(harness)).reduce((a, b) => a + b)).toBe(6);
  });

  test('nothing is refused for want of a server whose write then fails', async () => {
    const harness = await aHarbor(1);
    once(harness, () => Promise.reject(new RegattaError('ServiceUnavailable', 'disk full')));
    const [first, second] = await harness.settled(Promise.allSettled([harness.ask(), harness.ask()]));
    expect(first.reason.reason).toBe('ServiceUnavailable');
    expect(second.value.is).toBe('Allocated');
  });

  test('a caller that has left, and a dry run, take nothing', async () => {
    const harness = await aHarbor(1);
    await expect(harness.ask({}, aCaller(AbortSignal.abort()))).rejects.toMatchObject({ reason: 'Cancelled' });
    expect((await harness.allocate(1, { dryRun: true }))[0].is).toBe('Allocated');
    expect(harness.writes).toEqual([]);
  });
});

describe('actions', () => {
  test.each([
    {
      rule: 'an excess is clamped',
      counters: { seats: { action: 'Increment', amount: 9 } },
      seats: { count: 4, capacity: 4 },
      warning: 'counter "seats" was clamped: the count is 4 of 4, not 11',
    },
    {
      rule: 'a count stops at 0',
      counters: { seats: { action: 'Decrement', amount: 9 } },
      seats: { count: 0, capacity: 4 },
      warning: 'not -7',
    },
    {
      rule: 'a lower capacity lowers the count',
      counters: { seats: { capacity: 1 } },
      seats: { count: 1, capacity: 1 },
      warning: 'lowered its count from 2',
    },
    {
      rule: 'a value in a full list can be swapped',
      lists: { crew: { addValues: ['c'], deleteValues: ['a'] } },
      crew: ['b', 'c'],
    },
    {
      rule: 'values beyond the capacity are dropped',
      lists: { crew: { capacity: 3, addValues: ['a', 'c', 'd'] } },
      crew: ['a', 'b', 'c'],
      warning: 'list "crew" was clamped: its capacity of 3 left no room for "d"',
    },
    { rule: 'a value that a full list holds can be added again', lists: { crew: { addValues: ['a'] } } },
    { rule: 'a lower capacity cuts the list', lists: { crew: { capacity: 1 } }, crew: ['a'], warning: 'cut "b"' },
  ])('$rule', async ({ counters, lists, seats = { count: 2, capacity: 4 }, crew = ['a', 'b'], warning }) => {
    const harness = await aHarbor(1, {
      counters: { seats: { count: 2, capacity: 4 } },
      lists: { crew: { capacity: 2, values: ['a', 'b'] } },
    });
    const [{ warnings }] = await harness.allocate(1, { counters, lists });
    expect(warnings).toEqual(warning ? [expect.stringContaining(warning)] : []);
    const events = await harness.events(`${counters ? 'Counter' : 'List'}ActionError`);
    expect(events.map(({ message }) => message)).toEqual(warnings);
    expect((await harness.servers())[0].status).toMatchObject({
      counters: { seats },
      lists: { crew: { values: crew } },
    });
  });

  test('a server that has the key is preferred; on one that lacks it, the action is skipped with a warning', async () => {
    const harness = await startPlane();
    await harness.addServer({ name: 'a' });
    await harness.addServer({ name: 'b', spec: SEATS });
    const outcomes = await harness.allocate(2, { ...takeSeat, selectors: [{ gameServerState: 'Ready' }] });
    expect(outcomes).toMatchObject([
      { server: { gameServerName: 'b' }, warnings: [] },
      { server: { gameServerName: 'a' }, warnings: [expect.stringContaining('counter "seats"')] },
    ]);
    expect(await harness.events('CounterActionError')).toHaveLength(1);
  });
});

test.each([
  { taken: 20, selector: { matchLabels: HARBOR }, why: '20 servers match the labels; all are Allocated' },
  { taken: 0, selector: { matchLabels: { build: 'two' } }, why: 'no server matches build=two' },
  {
    taken: 1,
    selector: { counters: { seats: { minCount: 1 } } },
    why: 'there are 20 servers; 19 are Ready, but none is within the bounds on counter "seats"',
  },
])('a refusal says: $why', async ({ taken, selector, why }) => {
  const harness = await aHarbor(20);
  await harness.allocate(taken);
  const [outcome] = await harness.allocate(1, { selectors: [{ gameServerState: 'Ready', ...selector }] });
  expect(outcome).toMatchObject({ is: 'UnAllocated', why: expect.stringContaining(why) });
});

describe('a server that a request would make too large to store', () => {
  const LOBBY = { counters: { seats: { capacity: 100 } }, lists: { crew: { capacity: 1000 } } };
  const noting = (name, bytes) => ({ ...takeSeat, metadata: { annotations: { [name]: 'x'.repeat(bytes) } } });

  test.each([
    { grows: 'annotations', seatOf: (seat) => noting(`seat-${seat}`, 4096) },
    { grows: 'lists', seatOf: (seat) => ({ ...takeSeat, lists: { crew: { addValues: [`${seat}`.padEnd(25_000)] } } }) },
  ])('by its $grows is passed over', async ({ seatOf }) => {
    const harness = await aHarbor(20, LOBBY);
    const outcomes = await harness.settled(Promise.all(Array.from({ length: 70 }, (_, n) => harness.ask(seatOf(n)))));
    expect(new Set(outcomes.map(({ is }) => is))).toEqual(new Set(['Allocated']));
    const lobbies = await harness.servers('Allocated');
    expect(lobbies).toHaveLength(2);
    for (const lobby of lobbies) {
      expect(JSON.stringify(lobby.metadata.annotations).length).toBeLessThan(245 * 1024);
      expect(JSON.stringify(lobby).length).toBeLessThan(1.01 * 2 ** 20);
    }
  });

  test('is passed over among many, for one where the request replaces what is there', async () => {
    const harness = await aHarbor(20, LOBBY);
    const opening = (name) => ({ ...noting(name, 200_000), selectors: [{ gameServerState: 'Ready' }] });
    await harness.allocate(19, opening('other'));
    const [{ server }] = await harness.allocate(1, opening('map'));
    const outcomes = await harness.allocate(8, noting('map', 200_000));
    expect(new Set(outcomes.map((each) => each.server.gameServerName))).toEqual(new Set([server.gameServerName]));
  });

  test('is named as the cause of a refusal, also after a wait', async () => {
    const harness = await aHarbor(1, LOBBY);
    await harness.allocate(1, noting('first', 200_000));
    const [outcome] = await harness.allocate(1, { ...noting('second', 200_000), waitMs: 500 });
    expect(outcome).toMatchObject({ is: 'UnAllocated', why: expect.stringContaining('too large to store') });
  });
});
