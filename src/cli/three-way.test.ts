import { expect, test } from 'vitest';
import { LAST_APPLIED, lastAppliedOf, planPatch, withLastApplied } from './three-way.ts';

test.each([
  { rule: 'sends nothing when all agree', applied: { a: 1 }, wanted: { a: 1 }, live: { a: 1 }, patch: {} },
  { rule: 'keeps what others added', applied: { a: {} }, wanted: { a: {} }, live: { a: { b: 1 }, c: 2 }, patch: {} },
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
  { rule: 'lets a null that was applied be', applied: { a: null }, wanted: { a: null }, live: { a: 1 }, patch: {} },
  {
    rule: 'does not find inherited keys',
    applied: { constructor: 1 },
    wanted: {},
    live: {},
    patch: { constructor: null },
  },
])('$rule', ({ applied, wanted, live, patch }) => {
  expect(JSON.stringify(planPatch(applied, wanted, live))).toBe(JSON.stringify(patch));
});

test('__proto__ is a key like any other', () => {
  const text = '{"__proto__":{"a":1}}';
  expect(JSON.stringify(planPatch({}, JSON.parse(text), {}))).toBe(text);
});

test('the record is sorted and escaped as by kubectl, and never holds an older record', () => {
  const object = { kind: 'K', apiVersion: 'v1', metadata: { name: 'a<b', annotations: { [LAST_APPLIED]: '{}' } } };
  expect(withLastApplied(object).metadata.annotations).toEqual({
    [LAST_APPLIED]: '{"apiVersion":"v1","kind":"K","metadata":{"annotations":{},"name":"a\\u003cb"}}\n',
  });
});

test.each(['{', 'null', '[1]'])('the unusable record %s removes nothing', (text) => {
  expect(lastAppliedOf({ metadata: { annotations: { [LAST_APPLIED]: text } } })).toEqual({});
});
