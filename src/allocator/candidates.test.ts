import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isAvailable, isInScope } from '../domain/allocation/match.ts';
import { comparePriorities } from '../domain/gameserver/priorities.ts';
import { Candidates } from './candidates.ts';

const small = fc.integer({ min: 0, max: 3 });
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const map = fc.constantFrom('reef', 'cove');

const aServer = fc
  .record({
    number: fc.integer({ min: 0, max: 79 }),
    map,
    state: fc.constantFrom('Ready', 'Ready', 'Allocated', 'Starting'),
    nodeName: fc.constantFrom('n1', 'n2', 'n3', ''),
    count: optional(small),
    values: fc.subarray(['ann', 'bo']),
    players: small,
  })
  .map(({ number, map, state, nodeName, count, values, players }) => ({
    metadata: { namespace: 'default', name: `s${number}`, labels: { map, id: `${number}` } },
    status: {
      state,
      nodeName,
      counters: count === undefined ? undefined : { seats: { count, capacity: 3 } },
      lists: { crew: { capacity: 2, values } },
      players: { count: players, capacity: 3 },
    },
  }));

const aSelector = fc.record({
  gameServerState: fc.constantFrom('Ready', 'Allocated'),
  matchLabels: optional(fc.record({ map })),
  matchExpressions: optional(
    fc.tuple(
      fc.record({
        key: fc.constant('map'),
        operator: fc.constantFrom('In', 'NotIn'),
        values: fc.array(map, { minLength: 1, maxLength: 3 }),
      }),
    ),
  ),
  counters: optional(fc.record({ seats: fc.record({ minAvailable: small }) })),
  lists: optional(fc.constant({ crew: { containsValue: 'ann' } })),
});

const aPriority = fc
  .record({ order: fc.constantFrom('Ascending', 'Descending') })
  .map((order) => ({ type: 'Counter', key: 'seats', ...order }));
const aRequest = fc.record({
  namespace: fc.constant('default'),
  selectors: fc.array(aSelector, { minLength: 1, maxLength: 2 }),
  scheduling: fc.constantFrom('Packed', 'Distributed'),
  priorities: fc.array(aPriority, { maxLength: 1 }),
});

/** The rule as written: filter, sort, take the first. Gives all that may be picked. */
function pickSlowly(servers, { selectors, scheduling, priorities }) {
  const on = ({ status }, state) =>
    servers.filter(
      (other) => status.nodeName && other.status.nodeName === status.nodeName && other.status.state === state,
    ).length;
  const packed = (a, b) =>
    on(b, 'Allocated') - on(a, 'Allocated') ||
    on(b, 'Ready') - on(a, 'Ready') ||
    b.status.players.count - a.status.players.count;
  const order = (a, b) =>
    (scheduling === 'Packed' && packed(a, b)) ||
    comparePriorities(a, b, priorities) ||
    (a.metadata.name < b.metadata.name ? -1 : 1);
  for (const selector of selectors) {
    const matches = servers.filter((server) => isInScope(server, selector) && isAvailable(server, selector));
    if (matches.length > 0)
      return scheduling === 'Distributed' && priorities.length === 0 ? matches : matches.sort(order).slice(0, 1);
  }
  return [undefined];
}

test('through any changes, the index picks what sorting every server would', () => {
  const changes = fc.array(fc.tuple(aServer, fc.nat(9)), { minLength: 150, maxLength: 200 });
  const property = fc.property(fc.array(aRequest, { minLength: 3, maxLength: 3 }), changes, (requests, steps) => {
    const candidates = new Candidates(() => 0.7);
    const servers = new Map();
    for (const [server, dice] of steps) {
      candidates.set(server.metadata, dice === 0 ? undefined : server);
      if (dice === 0) servers.delete(server.metadata.name);
      else servers.set(server.metadata.name, server);
      const request = requests[dice - 1];
      if (request) expect(pickSlowly([...servers.values()], request)).toContain(candidates.pick(request));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('a refusal reads the same at the first use of a selector, later on, and with other bounds', () => {
  const candidates = new Candidates(() => 0);
  for (const server of fc.sample(aServer, { seed: 1, numRuns: 200 })) candidates.set(server.metadata, server);
  const refusals = [4, 4, 4, 5, 6, 7].map((minAvailable) => {
    const selector = { gameServerState: 'Ready', matchLabels: { map: 'reef' }, counters: { seats: { minAvailable } } };
    const request = { namespace: 'default', scheduling: 'Packed', selectors: [selector] };
    expect(candidates.pick(request)).toBeUndefined();
    return candidates.explain(request);
  });
  expect(refusals[0].why).toMatch(/\d\d are Ready/);
  expect(refusals).toEqual(refusals.map(() => refusals[0]));
});
