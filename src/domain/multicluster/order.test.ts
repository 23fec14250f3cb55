import fc from 'fast-check';
import { expect, test } from 'vitest';
import { aPolicy } from '../../../test/support/policies.ts';
import { endpointsOf, orderClusters } from './order.ts';

const draws = fc.sample(fc.noBias(fc.nat(2 ** 30)), { seed: 4, numRuns: 30_000 });
let drawn = 0;
const random = () => draws[drawn++ % draws.length] / (2 ** 30 + 1);
const namesOf = (policies, pings) => orderClusters(policies, random, pings).map(({ metadata }) => metadata.name);

test.each([
  {
    rule: 'a lower priority goes first, whatever its weight',
    policies: { a: { priority: 2, weight: 1000 }, b: { priority: 1, weight: 1 }, c: { priority: 10 } },
    order: ['b', 'a', 'c'],
  },
  { rule: 'weight 0 is never drawn', policies: { a: { weight: 0 }, b: { priority: 2 } }, order: ['b'] },
  {
    rule: 'a cluster is tried once across priorities',
    policies: { a: { clusterName: 'x' }, b: { priority: 2, clusterName: 'x' }, c: { priority: 3 } },
    order: ['a', 'c'],
  },
  {
    rule: 'a cluster that was not drawn may come later',
    policies: { a: { clusterName: 'x', weight: 0 }, b: { priority: 2, clusterName: 'x' } },
    order: ['b'],
  },
  {
    rule: "a cluster's weight is the mean, rounded down",
    policies: { a: { clusterName: 'x', weight: 1 }, b: { clusterName: 'x', weight: 0 } },
    order: [],
  },
  {
    rule: 'policies with no clusterName are separate clusters',
    policies: { a: { clusterName: '' }, b: { priority: 2, clusterName: '' } },
    order: ['a', 'b'],
  },
  {
    rule: 'within a priority the lowest worst ping goes first, whatever its weight, and no ping last',
    policies: { a: { weight: 1e6 }, b: { weight: 1 }, c: { priority: 2 }, d: { weight: 1e9 } },
    pings: { worstPingsMs: { a: 90, b: 35, c: 1 } },
    order: ['b', 'a', 'd', 'c'],
  },
  {
    rule: "a policy's region label outranks its clusterName",
    policies: { a: { labels: { 'regatta.dev/region': 'far' } }, b: {} },
    pings: { worstPingsMs: { a: 1, b: 50, far: 99 } },
    order: ['b', 'a'],
  },
  {
    rule: 'a limit rules out worse pings, and those not given, in any priority',
    policies: { a: {}, b: { priority: 2 }, c: {}, constructor: {} },
    pings: { worstPingsMs: { a: 81, b: 80 }, maxLatencyMs: 80 },
    order: ['b'],
  },
])('$rule', ({ policies, pings, order }) =>
  expect(
    namesOf(
      Object.entries(policies).map(([name, options]) => aPolicy(name, options)),
      pings,
    ),
  ).toEqual(order),
);

test('clusters of one priority are drawn by weight, without replacement', () => {
  const policies = [aPolicy('a', { weight: 600 }), aPolicy('b', { weight: 300 }), aPolicy('c', { weight: 100 })];
  const orders = Array.from({ length: 10_000 }, () => namesOf(policies).join(''));
  const shares = { abc: 0.45, acb: 0.15, bac: 0.257, bca: 0.043, cab: 0.067, cba: 0.033 };
  for (const [order, share] of Object.entries(shares)) {
    expect(Math.abs(orders.filter((each) => each === order).length / orders.length - share), order).toBeLessThan(0.015);
  }
});

test('an endpoint with no port gets 443', () =>
  expect(endpointsOf(aPolicy('a', { allocationEndpoints: ['eu', 'eu:1', '[::1]', '[::1]:2'] }))).toEqual([
    'eu:443',
    'eu:1',
    '[::1]:443',
    '[::1]:2',
  ]));
