import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { readBody } from './body.ts';
import { callerOf } from './caller.ts';

test('a caller leaves when it hangs up', async () => {
  const stream = new PassThrough();
  const caller = callerOf({ stream });
  expect([caller.hasLeft(), caller.remainingMs(), caller.signal.aborted]).toEqual([false, Infinity, false]);
  await once(stream.destroy(), 'close');
  expect([caller.hasLeft(), caller.signal.aborted, callerOf(stream).signal.aborted]).toEqual([true, true, true]);
});

test('a caller leaves at its deadline', async () => {
  const caller = callerOf(new PassThrough(), 5);
  const { signal } = caller;
  await expect.poll(() => signal.aborted).toBe(true);
  expect(caller.hasLeft()).toBe(true);
});

test('a body whose sender hangs up is not taken for whole', async () => {
  const stream = new PassThrough();
  const body = readBody(stream, 10);
  stream.write('{}');
  stream.destroy();
  await expect(body).rejects.toMatchObject({ reason: 'Cancelled' });
});
