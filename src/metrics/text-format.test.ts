import { expect, test } from 'vitest';
import { Histogram } from './histogram.ts';
import { textOf } from './text-format.ts';

const histogram = new Histogram([1]);
for (const value of [0.5, 1, 3]) histogram.observe(value);
const shared = { a: '1' };

test.each([
  { rule: 'a series with no labels has no braces', series: [[2]], lines: ['m 2'] },
  {
    rule: "a label's text stays text",
    series: [[2, { a: 'x"}\\\n$&' }]],
    lines: [String.raw`m{a="x\"}\\\n$&"} 2`],
  },
  {
    rule: 'shared labels reach only the series that have them',
    series: [
      [1, shared, { b: 'x' }],
      [2, shared],
      [3, undefined, { b: 'y' }],
    ],
    lines: ['m{a="1",b="x"} 1', 'm{a="1"} 2', 'm{b="y"} 3'],
  },
  {
    rule: 'each bucket counts those below it too',
    series: [[histogram, shared]],
    lines: ['m_bucket{a="1",le="1"} 2', 'm_bucket{a="1",le="+Inf"} 3', 'm_sum{a="1"} 4.5', 'm_count{a="1"} 3'],
  },
])('$rule', ({ series, lines }) => {
  const text = [...textOf({ name: 'm', help: 'Help.', type: 'gauge' }, series)].join('');
  expect(text.split('\n')).toEqual(['# HELP m Help.', '# TYPE m gauge', ...lines, '']);
});
