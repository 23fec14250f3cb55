import { expect, test } from 'vitest';
import { parseDurationMs } from '../helpers/duration.ts';
import { closestName } from '../helpers/suggest.ts';
import { scaleIntOrPercent } from './int-or-percent.ts';
import { dnsLabelFault, dnsSubdomainFault, labelValueFault, qualifiedNameFault } from './names.ts';
import { parseQuantityNanos } from './quantity.ts';

test.each([
  ['15s', 15_000],
  ['2h45m', 9_900_000],
  ['1.5m', 90_000],
  ['.5s', 500],
  ['250ms', 250],
  ['1000µs', 1],
  ['-1s', -1000],
  ['0', 0],
  ...['', '15', 's', '1d', '1s ', '1 s', '1s2', '--1s', '3000000h'].map((text) => [text, undefined]),
])('the duration %j is %s ms', (text, ms) => expect(parseDurationMs(text)).toBe(ms));

test.each([
  ['250m', 250_000_000n],
  [0.25, 250_000_000n],
  ['1.5Ki', 1_536_000_000_000n],
  ['1E', 10n ** 27n],
  ['1E3', 10n ** 12n],
  ['-50m', -50_000_000n],
  ['0.1n', 1n],
  ...['', '.', 'Mi', '1K', '1mi', '1 Gi', '1GB', '1e999999', '1'.repeat(100)].map((text) => [text, undefined]),
])('the quantity %j is %s billionths', (text, nanos) => expect(parseQuantityNanos(text)).toBe(nanos));

test.each([
  [3, 10, 'up', 3],
  ['25%', 10, 'up', 3],
  ['25%', 10, 'down', 2],
  ['7%', 100, 'up', 7],
])('%j of %i, rounded %s, is %i', (value, total, rounding, share) =>
  expect(scaleIntOrPercent(value, total, rounding)).toBe(share),
);

test.each([
  {
    rule: 'a DNS label',
    faultOf: dnsLabelFault,
    good: ['a', 'a-1', 'a'.repeat(63)],
    bad: ['', 'A', 'a.b', '-a', 'a\n'],
  },
  { rule: 'a subdomain', faultOf: dnsSubdomainFault, good: ['a.b-c'], bad: ['a..b', 'a.-b', 'a'.repeat(254)] },
  { rule: 'a label value', faultOf: labelValueFault, good: ['', 'A_b.c'], bad: ['a b', '_a', 'a'.repeat(64)] },
  { rule: 'a label key', faultOf: qualifiedNameFault, good: ['A', 'a.dev/B'], bad: ['', '/a', 'a/', 'a/b/c', 'A/b'] },
])('$rule follows Kubernetes', ({ faultOf, good, bad }) => {
  expect([...good, ...bad].filter((text) => faultOf(text))).toEqual(bad);
});

test.each([
  ['multi_cluster_settings', 'multiClusterSetting'],
  ['replcias', 'replicas'],
  ['port', 'ports'],
  ['colour', undefined],
])('%s is taken for %s', (word, meant) =>
  expect(closestName(word, ['multiClusterSetting', 'replicas', 'ports'])).toBe(meant),
);
