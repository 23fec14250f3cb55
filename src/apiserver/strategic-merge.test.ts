import { expect, test } from 'vitest';
import { applyStrategicMerge } from './strategic-merge.ts';

const owners = (...ownerReferences) => ({ metadata: { ownerReferences } });
const [a, b] = [
  { uid: 'a', name: 'one' },
  { uid: 'b', name: 'two' },
];

test.each([
  {
    rule: 'maps merge, and null removes',
    from: { data: { a: 1, b: 2 } },
    patch: { data: { a: null, c: 3 } },
    to: { data: { b: 2, c: 3 } },
  },
  {
    rule: 'a map can be replaced',
    from: { data: { a: 1 } },
    patch: { data: { $patch: 'replace', b: 2 } },
    to: { data: { b: 2 } },
  },
  {
    rule: 'a plain list is replaced',
    from: { spec: { taints: [1] } },
    patch: { spec: { taints: [2] } },
    to: { spec: { taints: [2] } },
  },
  {
    rule: 'items merge by key',
    from: owners(a),
    patch: owners({ uid: 'a', kind: 'Node' }, b),
    to: owners({ ...a, kind: 'Node' }, b),
  },
  { rule: 'an item can be deleted', from: owners(a, b), patch: owners({ uid: 'a', $patch: 'delete' }), to: owners(b) },
  { rule: 'a merged list can be replaced', from: owners(a), patch: owners({ $patch: 'replace' }, b), to: owners(b) },
  {
    rule: 'items can be ordered',
    from: owners(a, b),
    patch: { metadata: { '$setElementOrder/ownerReferences': [{ uid: 'b' }, { uid: 'a' }] } },
    to: owners(b, a),
  },
  {
    rule: 'strings are added once and deleted by name',
    from: { metadata: { finalizers: ['a', 'b'] } },
    patch: { metadata: { finalizers: ['b', 'c'], '$deleteFromPrimitiveList/finalizers': ['a'] } },
    to: { metadata: { finalizers: ['b', 'c'] } },
  },
  {
    rule: '__proto__ is a key',
    from: {},
    patch: JSON.parse('{"__proto__":{"a":1}}'),
    to: JSON.parse('{"__proto__":{"a":1}}'),
  },
])('$rule', ({ from, patch, to }) => expect(JSON.stringify(applyStrategicMerge(from, patch))).toBe(JSON.stringify(to)));

test.each([
  { rule: 'an item without its key', patch: owners({ name: 'one' }), says: /merge key, uid/ },
  { rule: 'an unknown $patch', patch: { $patch: 'drop' }, says: /\$patch must be/ },
  { rule: 'an unknown directive', patch: { $retainKeys: [] }, says: /not supported/ },
])('$rule is refused', ({ patch, says }) => expect(() => applyStrategicMerge(owners(a), patch)).toThrow(says));
