import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesLabels } from './selector.ts';
import {
  formatFieldSelector,
  formatLabelSelector,
  MAX_SELECTOR_CHARACTERS,
  MAX_SELECTOR_TERMS,
  parseFieldSelector,
  parseLabelSelector,
} from './selector-text.ts';

const SEEDED = { seed: 7, numRuns: 5000 };

test.each([
  ['', true],
  ['map=reef', true],
  [' map == reef , a.b/empty= ', true],
  ['map!=reef', false],
  ['absent!=reef', true],
  ['map in (bay, reef),map notin(bay)', true],
  ['a.b/empty in ()', true],
  ['map,!absent', true],
  ['! map', false],
  ['map=reef,map=bay', false],
  ['constructor', false],
  ['in in (in)', false],
])('the label selector %j matches: %s', (text, matches) =>
  expect(matchesLabels({ map: 'reef', 'a.b/empty': '' }, parseLabelSelector(text))).toBe(matches),
);

test.each([
  ...['a,', ',', 'a b', '=b', 'a=b=c', '!a=b', 'a in b', 'a in (b', 'a in (b c)', 'a in (b))', 'a>1', '-a', 'a=b/c'],
  'a,'.repeat(MAX_SELECTOR_TERMS).concat('a'),
  `a in (${'b,'.repeat(MAX_SELECTOR_CHARACTERS)}b)`,
])('label selector %# is refused', (text) => expect(() => parseLabelSelector(text)).toThrow(/invalid label selector/));

test('a field selector takes three operators, escapes and empty terms', () =>
  expect(parseFieldSelector(',a.b=c,d==,e!=\\,\\=\\\\')).toEqual([
    { field: 'a.b', operator: '=', value: 'c' },
    { field: 'd', operator: '=', value: '' },
    { field: 'e', operator: '!=', value: ',=\\' },
  ]));

test.each(['a', '=b', 'a=b=c', 'a=\\b', 'a=b\\', 'a in (b)'])('the field selector %j is refused', (text) =>
  expect(() => parseFieldSelector(text)).toThrow(/invalid field selector/),
);

const piece = fc.constantFrom(...'a,a,b,a.b/c, ,=,==,!=,!,(,), in , notin ,\\,\n,é,__proto__'.split(','), ',', ',');

test.each([
  { sort: 'label', parse: parseLabelSelector, format: formatLabelSelector },
  { sort: 'field', parse: parseFieldSelector, format: formatFieldSelector },
])('any text is refused as a $sort selector, or means the same when written out again', ({ parse, format }) => {
  let accepted = 0;
  fc.assert(
    fc.property(fc.string({ unit: piece, minLength: 1 }), (text) => {
      let selector: unknown;
      try {
        selector = parse(text);
      } catch (error) {
        return void expect(error.reason).toBe('BadRequest');
      }
      accepted++;
      expect(parse(format(selector))).toEqual(selector);
    }),
    SEEDED,
  );
  expect(accepted).toBeGreaterThan(100);
});

test('any value survives a field selector', () =>
  fc.assert(
    fc.property(fc.string({ unit: piece }), fc.constantFrom('=', '!='), (value, operator) => {
      const requirements = Array(2).fill({ field: 'a.b', operator, value });
      expect(parseFieldSelector(formatFieldSelector(requirements))).toEqual(requirements);
    }),
    SEEDED,
  ));
