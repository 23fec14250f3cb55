import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyStrategicMerge } from '../../apiserver/strategic-merge.ts';
import { RegattaError } from '../errors.ts';
import { jsonPatchBetween, toPointerStep } from './json-patch.ts';
import { applyPatch } from './patch.ts';

const RUNS = { seed: 7, numRuns: 3000 };
const PLAIN = ['a', 'b', '0', '1', '-', '', 'a/b', '~'];
const INHERITED = ['__proto__', 'constructor', 'prototype', 'toString', 'length'];
const STRATEGIC = [
  'metadata',
  'finalizers',
  'ownerReferences',
  'uid',
  '$patch',
  '$setElementOrder/ownerReferences',
  '$deleteFromPrimitiveList/finalizers',
];

/** Few keys, so that patches meet what is there. */
const jsonWith = (keys: string[]) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 0, 1, true, 'a', 'delete', 'replace'),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('map'),
    ),
    map: fc.array(fc.tuple(fc.constantFrom(...keys), tie('value')), { maxLength: 4 }).map(Object.fromEntries),
  }));

const { value, map } = jsonWith([...PLAIN, ...INHERITED]);
const pointer = fc
  .array(fc.constantFrom(...PLAIN, ...INHERITED), { maxLength: 3 })
  .map((keys) => keys.map(toPointerStep).join(''));
const op = fc.constantFrom('add', 'remove', 'replace', 'move', 'copy', 'test', '_get', ...INHERITED);
const operation = fc.record({ op, path: pointer, from: pointer, value });

/** No function, no cycle, and no prototype but the usual ones. */
function expectJson(result: unknown): void {
  expect(['object', 'string', 'number', 'boolean']).toContain(typeof result);
  if (typeof result !== 'object' || result === null) return;
  expect([Object.prototype, Array.prototype].includes(Object.getPrototypeOf(result))).toBe(true);
  for (const child of Array.isArray(result) ? result : Object.values(result)) expectJson(child);
}

const builtIns = () =>
  [Object, Object.prototype, Array.prototype, Object.prototype.toString].map((each) => Reflect.ownKeys(each));

test.each([
  { sort: 'a merge patch', patches: value, apply: (object, body) => applyPatch(object, { type: 'merge', body }) },
  {
    sort: 'a JSON patch',
    patches: fc.oneof(value, fc.array(operation, { maxLength: 2 })),
    apply: (object, body) => applyPatch(object, { type: 'json', body }),
  },
  { sort: 'a strategic merge patch', patches: jsonWith([...STRATEGIC, '__proto__']).value, apply: applyStrategicMerge },
])('$sort gives JSON or a refusal, and changes nothing else', ({ patches, apply }) => {
  const pristine = builtIns();
  const stored = fc.oneof(map, fc.constant({ metadata: { finalizers: ['a'], ownerReferences: [{ uid: 'a' }] } }));
  const property = fc.property(stored, patches, (object, patch) => {
    const before = JSON.stringify([object, patch]);
    try {
      expectJson(apply(object, patch));
    } catch (error) {
      if (!(error instanceof RegattaError)) throw error;
    }
    expect(JSON.stringify([object, patch])).toBe(before);
  });
  fc.assert(property, RUNS);
  expect(builtIns()).toEqual(pristine);
});

test.each([
  { op: 'add', path: '/toString/planted', value: 1 },
  { op: 'add', path: '/constructor/planted', value: 1 },
  { op: 'copy', from: '/constructor', path: '/a' },
  { op: 'move', from: '/list/0', path: '/list/0/toString/planted' },
  { op: 'replace', path: '/list/length', value: 1e9 },
  { op: 'constructor', path: '/a' },
])('$op at $path is refused, since what JavaScript inherits is not data', (operation) => {
  const object = { list: [{ toString: {} }, {}] };
  expect(() => applyPatch(object, { type: 'json', body: [operation] })).toThrow(RegattaError);
});

test.each(INHERITED)('a JSON patch can add, replace, test, move and remove the key %s', (key) => {
  const body = [
    { op: 'add', path: `/${key}`, value: { a: 1 } },
    { op: 'replace', path: `/${key}/a`, value: 2 },
    { op: 'test', path: `/${key}`, value: { a: 2 } },
    { op: 'copy', from: `/${key}`, path: '/kept' },
    { op: 'move', from: `/${key}`, path: `/kept/${key}` },
    { op: 'remove', path: '/kept/a' },
  ];
  expect(JSON.stringify(applyPatch({}, { type: 'json', body }))).toBe(`{"kept":{"${key}":{"a":2}}}`);
});

test.each([
  [{ op: 'add', path: '/a/1', value: 9 }, { a: [1, 9, 2] }],
  [{ op: 'add', path: '/a/-', value: [9] }, { a: [1, 2, [9]] }],
  [{ op: 'add', path: '/b/', value: 9 }, { b: { 'c/d': 3, '~1': 4, '': 9 } }],
  [{ op: 'remove', path: '/a/0' }, { a: [2] }],
  [{ op: 'remove', path: '/b/c~1d' }, { b: { '~1': 4 } }],
  [{ op: 'replace', path: '/b/~01', value: null }, { b: { 'c/d': 3, '~1': null } }],
  [{ op: 'move', from: '/a/0', path: '/a/1' }, { a: [2, 1] }],
  [
    { op: 'move', from: '/a/1', path: '/e' },
    { a: [1], e: 2 },
  ],
  [{ op: 'copy', from: '/a', path: '/b' }, { b: [1, 2] }],
  [{ op: 'test', path: '/a', value: [1, 2] }, {}],
])('the JSON patch %j does what RFC 6902 says', (operation, changed) => {
  const object = { a: [1, 2], b: { 'c/d': 3, '~1': 4 } };
  expect(applyPatch(object, { type: 'json', body: [operation] })).toEqual({ ...object, ...changed });
});

test('a JSON patch keeps a key that it does not touch, whatever its name', () => {
  const property = fc.property(map, (kept) => {
    const patched = applyPatch({ kept }, { type: 'json', body: [{ op: 'add', path: '/more', value: kept }] });
    expect(JSON.stringify(patched)).toBe(JSON.stringify({ kept, more: kept }));
  });
  fc.assert(property, RUNS);
});

test('the JSON patch between two objects turns one into the other', () => {
  const property = fc.property(map, map, (from, to) => {
    expect(applyPatch(from, { type: 'json', body: jsonPatchBetween(from, to) })).toEqual(to);
  });
  fc.assert(property, RUNS);
});
