import { expect, test } from 'vitest';
import { describeFailure, simulate } from './simulate.ts';

const SEEDS_PER_TEST = 50;

test.each([1, 51, 101, 151, 201, 251])('the invariants hold for 50 seeds from %i', async (first) => {
  const failures = [];
  for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
    const { failure } = await simulate(seed);
    if (failure) failures.push(describeFailure(seed, failure));
  }
  expect(failures.join('\n')).toBe('');
});

test('a seed always gives the same trace, and no two give the same', async () => {
  const tracesOf = async (seeds) => {
    const traces = {};
    for (const seed of seeds) traces[seed] = (await simulate(seed)).trace.join('\n');
    return traces;
  };
  const seeds = Array.from({ length: 16 }, (_, index) => index + 1);
  const traces = await tracesOf(seeds);
  expect(await tracesOf(seeds.toReversed())).toEqual(traces);
  expect(new Set(Object.values(traces)).size).toBe(seeds.length);
});
