import { expect, test } from 'vitest';
import { mergePatchBetween } from './merge-patch.ts';

test.each([
  { rule: 'sends nothing when all agree', applied: { a: 1 }, wanted: { a: 1 }, live: { a: 1 } },
  { rule: 'keeps what others added', applied: { a: {} }, wanted: { a: {} }, live: { a: { b: 1 }, c: 2 } },
  { rule: 'restores a field that drifted', applied: { a: 1 }, wanted: { a: 1 }, live: { a: 5 }, patch: { a: 1 } },
  {
    rule: 'removes what the manifest no longer says',
    applied: { a: { b: 1, c: 2 } },
    wanted: { a: { b: 1 } },
    live: { a: { b: 1, c: 2, d: 3 } },
    patch: { a: { c: null } },
  },
  { rule: 'replaces a list whole', applied: {}, wanted: { a: [1] }, live: { a: [1, 2] }, patch: { a: [1] } },
  { rule: 'removes on a new null', applied: {}, wanted: { a: null }, live: { a: 1 }, patch: { a: null } },
  { rule: 'lets a null that was applied be', applied: { a: null }, wanted: { a: null }, live: { a: 1 } },
  {
    rule: 'does not find inherited keys',
    applied: { constructor: 1 },
    wanted: {},
    live: {},
    patch: { constructor: null },
  },
])('$rule', ({ applied, wanted, live, patch }) => {
  expect(JSON.stringify(mergePatchBetween(live, wanted, applied))).toBe(JSON.stringify(patch));
});

test('__proto__ is a key like any other', () => {
  const text = '{"__proto__":{"a":1}}';
  expect(JSON.stringify(mergePatchBetween({}, JSON.parse(text)))).toBe(text);
});
