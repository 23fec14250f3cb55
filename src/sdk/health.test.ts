import { expect, test } from 'vitest';
import { FakeClock } from '../../test/support/clock.ts';
import { HealthCheck } from './health.ts';

test.each([
  { rule: 'a ping that waited to be read still counts', isPinged: true },
  { rule: 'silence is still a failure', isPinged: false },
])('after a stall, $rule', async ({ isPinged }) => {
  const clock = new FakeClock();
  // As in Node's event loop: first the timer, then I/O, and then what `soon` was given.
  const after = (delayMs, action) =>
    clock.after(delayMs + 3000, () => {
      action();
      if (isPinged) health.ping();
    });
  const health = new HealthCheck({ periodSeconds: 1, failureThreshold: 1 }, { ...clock, after }, () => {});
  health.start();
  await clock.advance(4000);
  expect(health.isHealthy).toBe(isPinged);
});
