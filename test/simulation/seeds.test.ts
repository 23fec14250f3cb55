import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { simulate } from './simulate.ts';

// The command bundles the simulation, which then runs several times as fast as under the test runner.
test('the invariants hold for 300 seeds', { timeout: 300_000 }, async () => {
  const run = promisify(execFile)(process.execPath, ['scripts/simulate.mjs', '--count', '300']);
  expect((await run.catch((failure) => failure)).stdout).toBe('300 seeds run, 0 failed\n');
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
