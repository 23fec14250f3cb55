import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expand, resolveProgram, toLiteral } from './environment.ts';

const variables = new Map([
  ['A', 'one'],
  ['REF', '$(A)'],
  ['EMPTY', ''],
]);

test.each([
  { rule: 'a reference gives its value', text: '-x$(A)-$(A)$(EMPTY)', want: '-xone-one' },
  { rule: 'an unknown reference stays', text: '$(B) $() $(constructor)', want: '$(B) $() $(constructor)' },
  { rule: 'two dollars are one', text: '$$(A) $$$(A) a$$b', want: '$(A) $one a$b' },
  { rule: 'a value is not expanded again', text: '$(REF)', want: '$(A)' },
  { rule: "a shell's forms are left for the shell", text: '$A $ $', want: '$A $ $' },
  { rule: 'an open reference stays', text: '$(A) $(A $$', want: 'one $(A $' },
  { rule: 'references do not nest', text: '$(B$(A))', want: '$(B$(A))' },
])('$rule', ({ text, want }) => expect(expand(text, variables)).toBe(want));

test('a literal survives expansion', () => {
  const texts = fc.string({ unit: fc.constantFrom('$', '(', ')', 'A', '$(A)') });
  fc.assert(
    fc.property(texts, (text) => expand(toLiteral(text), variables) === text),
    { seed: 1, numRuns: 1000 },
  );
});

test('a value sees earlier variables only, the command sees all, and fixed ones cannot be replaced', () => {
  const env = [
    ['EARLY', '$(LATE)'],
    ['SDK', 'mine'],
    ['LATE', 'at $(SDK)'],
    ['__proto__', 'data'],
  ].map(([name, value]) => ({ name, value }));
  const program = resolveProgram({ argv: ['game', '$(LATE)'], env }, new Map([['SDK', '9']]));
  expect(program.argv).toEqual(['game', 'at 9']);
  expect(Object.entries(program.env)).toEqual([
    ['SDK', '9'],
    ['EARLY', '$(LATE)'],
    ['LATE', 'at 9'],
    ['__proto__', 'data'],
  ]);
});
