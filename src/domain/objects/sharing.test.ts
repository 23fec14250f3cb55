import { expect, test } from 'vitest';
import { createSharing } from './sharing.ts';

const textOf = (name, spec) => `{"kind":"Thing","metadata":{"name":"${name}"},"spec":${spec}}`;

test.each([
  { rule: 'a field that is missing', first: '{"a":1,"b":2}', second: '{"a":1}' },
  { rule: 'a field that is added', first: '{"a":1}', second: '{"a":1,"b":2}' },
  { rule: 'the order of fields', first: '{"a":1,"b":2}', second: '{"b":2,"a":1}' },
  { rule: 'a list against a map', first: '{"a":[]}', second: '{"a":{}}' },
  { rule: 'null against a map', first: '{"a":{}}', second: '{"a":null}' },
  { rule: 'a difference deep down', first: '{"a":[{"b":1}]}', second: '{"a":[{"b":"1"}]}' },
  { rule: 'a key named __proto__', first: '{"a":{}}', second: '{"__proto__":{}}' },
  { rule: 'a value under __proto__', first: '{"__proto__":{"a":1}}', second: '{"__proto__":{"a":2}}' },
])('sharing keeps $rule', ({ first, second }) => {
  const texts = [textOf('a', first), textOf('b', second)];
  const objects = texts.map((text) => JSON.parse(text)).map(createSharing());
  expect(objects.map((object) => JSON.stringify(object))).toEqual(texts);
});

test('equal parts become one', () => {
  const texts = [textOf('a', '{"port":1,"pod":{"b":[1]}}'), textOf('b', '{"port":2,"pod":{"b":[1]}}')];
  const [first, second] = texts.map((text) => JSON.parse(text)).map(createSharing());
  expect(second.spec.pod).toBe(first.spec.pod);
});
