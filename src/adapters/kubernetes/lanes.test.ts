import { expect, onTestFinished, test, vi } from 'vitest';
import { BACKGROUND_LIMIT, Lanes, LONGEST_YIELD_MS, URGENT_LIMIT, YIELDING_LIMIT } from './lanes.ts';

test.each([
  { rule: 'uses the room that a trickle of allocations leaves', urgent: 1, admitted: BACKGROUND_LIMIT - 1 },
  { rule: 'still yields to a flood of them', urgent: URGENT_LIMIT, admitted: YIELDING_LIMIT },
])('a lasting backlog $rule', async ({ urgent, admitted }) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const lanes = new Lanes();
  const inFlight = [];
  for (let n = 0; n < urgent; n++) lanes.run('urgent', () => new Promise(() => {}));
  for (let n = 0; n < 50; n++) lanes.run('background', () => new Promise((finish) => inFlight.push(finish)));
  await vi.advanceTimersByTimeAsync(LONGEST_YIELD_MS);
  expect(inFlight).toHaveLength(YIELDING_LIMIT);
  inFlight.shift()();
  await vi.advanceTimersByTimeAsync(0);
  expect(inFlight).toHaveLength(admitted);
});
