import { expect, test } from 'vitest';
import { digestOf, isSameTemplate } from './template.ts';

const aTemplate = ({ metadata, server, pod, game }) => ({
  metadata,
  spec: { ...server, template: { spec: { ...pod, containers: [{ name: 'game', ...game }] } } },
});
const cpu = (amount) => ({ game: { resources: { limits: { cpu: amount } } } });

test.each([
  { rule: 'the order of fields', a: { game: { image: 'a', args: ['x'] } }, b: { game: { args: ['x'], image: 'a' } } },
  {
    rule: "Go's zero values",
    a: { pod: { hostNetwork: false }, game: { env: [{ name: 'A', value: '' }], args: [] } },
    b: {
      metadata: { creationTimestamp: null },
      server: { health: {}, sdkServer: {} },
      game: { env: [{ name: 'A' }], resources: {} },
    },
  },
  { rule: 'the spelling of a quantity', a: cpu(0.5), b: cpu('500m') },
  { rule: 'a default that is written out', a: {}, b: { server: { scheduling: 'Packed' } } },
])('$rule makes no new build', ({ a, b }) => expect(isSameTemplate(aTemplate(a), aTemplate(b))).toBe(true));

test.each([
  { rule: 'another quantity', a: cpu('500m'), b: cpu('501m') },
  { rule: 'the order of arguments', a: { game: { args: ['a', 'b'] } }, b: { game: { args: ['b', 'a'] } } },
  { rule: 'an empty argument', a: {}, b: { game: { args: [''] } } },
  { rule: 'an empty label', a: {}, b: { metadata: { labels: { tty: '' } } } },
  { rule: 'a false that overrides a default', a: {}, b: { pod: { enableServiceLinks: false } } },
  { rule: 'a zero that overrides a default', a: {}, b: { pod: { terminationGracePeriodSeconds: 0 } } },
  { rule: 'a zero limit', a: {}, b: cpu(0) },
  {
    rule: 'an empty object that selects',
    a: { pod: { topologySpreadConstraints: [{ maxSkew: 1 }] } },
    b: { pod: { topologySpreadConstraints: [{ maxSkew: 1, labelSelector: {} }] } },
  },
])('$rule makes a new build', ({ a, b }) => expect(isSameTemplate(aTemplate(a), aTemplate(b))).toBe(false));

// Sets are stored with this digest. Another would make an upgrade roll out every Fleet.
test('a template has the digest that release 0.1.0 gave it', () => {
  const template = aTemplate({
    metadata: { labels: { mode: 'duel' } },
    server: { ports: [{ name: 'game', containerPort: 7654 }] },
    game: { image: 'game:1' },
  });
  expect(digestOf(template)).toBe('a6aba7c72b4d725eaf2396e1cbf68d8e');
});
