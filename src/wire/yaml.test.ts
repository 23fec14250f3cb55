import { expect, test } from 'vitest';
import { MAX_ALIASES, parseYamlDocuments } from './yaml.ts';

test.each([
  { rule: 'a BOM, CRLF and comments', text: '\uFEFF# note\r\na: |\r\n  b\r\n', values: [{ a: 'b\n' }] },
  {
    rule: 'empty documents are left out',
    text: '---\n---\na: 1\n---\n# none\n---\nb: 2',
    values: [{ a: 1 }, { b: 2 }],
  },
  { rule: 'nothing at all', text: '', values: [] },
  { rule: 'JSON indented with tabs', text: '{\n\t"a": [\n\t\t1\n\t]\n}', values: [{ a: [1] }] },
  {
    rule: 'scalars as kubectl reads them',
    text: '[0644, yes, Off, "no", 2030-01-01, 12:30, .]',
    values: [[420, true, false, 'no', '2030-01-01', '12:30', '.']],
  },
  {
    rule: 'aliases and merge keys',
    text: 'a: &x {b: 1}\nc: {<<: *x, d: 2}',
    values: [{ a: { b: 1 }, c: { b: 1, d: 2 } }],
  },
  { rule: '__proto__ is a key', text: '__proto__: {a: 1}', values: [JSON.parse('{"__proto__":{"a":1}}')] },
])('$rule', ({ text, values }) =>
  expect(JSON.stringify(parseYamlDocuments(text).map(({ value }) => value))).toBe(JSON.stringify(values)),
);

const chain = (length, link) =>
  ['a0: &a0 text', ...Array.from({ length }, (_, i) => `a${i + 1}: &a${i + 1} ${link(`*a${i}`)}`)].join('\n');

test.each([
  { rule: 'a tab as indentation', text: 'a:\n\tb: 1', says: /^line 2: Tabs/ },
  { rule: 'a repeated key', text: 'a: 1\n---\nb: 1\nb: 2', says: /^line 4: the key "b" is given twice/ },
  { rule: 'a key that is a list', text: '[a]: 1', says: /^line 1: a key must be plain text/ },
  { rule: 'a tag', text: 'a: !!binary YQ==', says: /^line 1: Unresolved tag/ },
  { rule: 'a number that JSON lacks', text: 'a: .inf', says: /not a finite number/ },
  { rule: 'an alias of its own parent', text: 'a: &a [*a]', says: /no complete anchor/ },
  { rule: 'aliases that double', text: chain(40, (alias) => `[${alias}, ${alias}]`), says: /aliases expand/ },
  { rule: 'aliases that nest', text: chain(200, (alias) => `[${alias}]`), says: /nesting/ },
  { rule: 'too many aliases', text: `a: &a 1\nb: [${'*a,'.repeat(MAX_ALIASES + 1)}]`, says: /more than 1000 aliases/ },
  { rule: 'deep nesting', text: '['.repeat(101) + ']'.repeat(101), says: /nesting/ },
  { rule: 'nesting deeper than the stack', text: '['.repeat(20_000) + ']'.repeat(20_000), says: /^line 1: nesting/ },
])('$rule is refused', ({ text, says }) =>
  expect(() => parseYamlDocuments(text)).toThrow(
    expect.objectContaining({ reason: 'BadRequest', message: expect.stringMatching(says) }),
  ),
);

test('a field is found on its line, or on that of its nearest parent', () => {
  const [, { line, lineOf }] = parseYamlDocuments(
    'a: 1\n---\nlabels:\n  x.y/z: 1\nports:\n  - name: a\n  - name: b\n    port: 1',
  );
  const paths = ['labels.x.y/z', 'labels[x.y/z]', 'ports[1].port', 'ports[1].range', 'absent'];
  expect([line, ...paths.map(lineOf)]).toEqual([3, 4, 4, 8, 7, 3]);
});
