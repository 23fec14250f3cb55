import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyChanges, composeChanges } from './changes.ts';
import { planCounterUpdate, planListUpdate, planValueAddition, planValueRemoval } from './tally-calls.ts';

const server = {
  metadata: {},
  status: {
    counters: { seats: { count: 5, capacity: 8 } },
    lists: { crew: { capacity: 4, values: ['a', 'b', 'c'] }, full: { capacity: 1, values: ['a'] } },
  },
};

const counter = (update) => (from) => planCounterUpdate(from, { name: 'seats', countDiff: 0n, ...update });
const list = (paths, fields) => (from) =>
  planListUpdate(from, { list: { name: 'crew', capacity: 0n, values: [], ...fields }, updateMask: { paths } });
const add = (name, value) => (from) => planValueAddition(from, name, value);
const remove = (name, value) => (from) => planValueRemoval(from, name, value);
const after = (from, plan) => applyChanges(from, plan(from), {});

test.each([
  ['a lower capacity cuts the count', { capacity: 2n }, [2, 2]],
  ['the difference applies to the count that was cut', { capacity: 2n, countDiff: -1n }, [1, 2]],
  ['capacity comes first, then count, then difference', { capacity: 20n, count: 15n, countDiff: 5n }, [20, 20]],
])('counter: %s', (_, update, [count, capacity]) => {
  expect(after(server, counter(update)).status.counters.seats).toEqual({ count, capacity });
});

test.each([
  ['a lower capacity cuts the tail', list(['capacity'], { capacity: 2n }), 2, 'ab'],
  ['kept values hold their order, and new ones follow', list(['values'], { values: [...'zcaz'] }), 4, 'acz'],
  ['values past the capacity are cut', list(['values'], { values: [...'vwxyz'] }), 4, 'vwxy'],
  ['values are replaced before the cut', list(['capacity', 'values'], { capacity: 1n, values: ['c'] }), 1, 'c'],
  ['an empty mask means the fields that are filled in', list([], { capacity: 9n }), 9, 'abc'],
])('list: %s', (_, plan, capacity, values) => {
  expect(after(server, plan).status.lists.crew).toEqual({ capacity, values: [...values] });
});

const badCount = (count) => `out of range. Count must be within range [0,Capacity]. Found Count: ${count}, Capacity: 8`;
const badCapacity = (capacity) => `out of range. Capacity must be within range [0,1000]. Found Capacity: ${capacity}`;

test.each([
  [badCount(9), counter({ countDiff: 4n })],
  [badCount(-1), counter({ countDiff: -6n })],
  [badCount(10), counter({ count: 10n, countDiff: -5n })],
  [badCount('9223372036854775812'), counter({ countDiff: 2n ** 63n - 1n })],
  ['out of range. Capacity must be greater than or equal to 0. Found Capacity: -42', counter({ capacity: -42n })],
  [
    'out of range. Capacity must be within ±9007199254740991. Found Capacity: 9007199254740993',
    counter({ capacity: 2n ** 53n + 1n }),
  ],
  ['counter not found: same', counter({ name: 'same', count: 1n })],
  ['invalid argument. Malformed CounterUpdateRequest: it needs a capacity, a count or a countDiff', counter({})],
  [badCapacity(1001), list(['capacity'], { capacity: 1001n })],
  [badCapacity(-1), list(['values'], { name: 'none', capacity: -1n })],
  ['not found. none List not found', list(['values'], { name: 'none' })],
  [
    'invalid argument. Field Mask Path(s): [size] are invalid for List. Use valid field name(s): name, capacity, values',
    list(['size']),
  ],
  ['invalid argument. UpdateMask is empty, and the List has no capacity or values', list([])],
  ['invalid argument. List and UpdateMask cannot be nil', (from) => planListUpdate(from, {})],
  ['out of range. No available capacity. Current Capacity: 1, List Size: 1', add('full', 'a')],
  ['already exists. Value: a already in List: crew', add('crew', 'a')],
  ['not found: value z not in list crew', remove('crew', 'z')],
])('refused: %s', (message, plan) => {
  expect(() => plan(server)).toThrow(expect.objectContaining({ message }));
});

test('however calls are grouped into writes, the result is that of making them one by one', () => {
  const amount = fc.bigInt(0n, 6n);
  const value = fc.constantFrom(...'abcdef');
  const call = fc.oneof(
    fc.record({ capacity: amount, count: amount, countDiff: fc.bigInt(-3n, 3n) }, { requiredKeys: [] }).map(counter),
    fc
      .tuple(fc.subarray(['capacity', 'values']), fc.record({ capacity: amount, values: fc.array(value) }))
      .map(([paths, fields]) => list(paths, fields)),
    value.map((item) => add('crew', item)),
    value.map((item) => remove('crew', item)),
  );
  const property = fc.property(fc.array(fc.array(call), { maxLength: 4 }), (groups) => {
    let oneByOne = server;
    let all = {};
    for (const calls of groups) {
      const base = oneByOne;
      let group = {};
      for (const plan of calls) {
        try {
          group = composeChanges(group, plan(oneByOne), base, {});
          oneByOne = after(oneByOne, plan);
        } catch (error) {
          expect(error.reason).toBe('Invalid');
        }
      }
      all = composeChanges(all, group, server, {});
    }
    expect(applyChanges(server, all, {})).toEqual(oneByOne);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('values that come and go during an outage take no room', () => {
  let pending = {};
  for (let player = 0; player < 1000; player++) {
    for (const plan of [add('crew', `${player}`), remove('crew', `${player}`)]) {
      pending = composeChanges(pending, plan(applyChanges(server, pending, {})), server, {});
    }
  }
  expect(pending.lists.crew).toEqual({ added: [], removed: [] });
});
