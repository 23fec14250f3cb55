import { expect, test } from 'vitest';
import { testLog } from '../../test/support/log.ts';
import { callerGuard } from './caller-guard.ts';

test('a connection for each ping is seldom checked, but any other call on it is', async () => {
  let checks = 0;
  const guard = callerGuard(async ({ fault }) => {
    checks++;
    return fault;
  }, testLog);
  for (let ping = 0; ping < 100; ping++) await guard({}, { isPing: true });
  expect(checks).toBe(19);

  const stranger = { fault: { isStranger: true, why: 'another user' } };
  await guard(stranger, { isPing: true });
  await expect(guard(stranger, { isPing: false })).rejects.toThrow('another user');
  await expect(guard({ ...stranger }, { isPing: true })).rejects.toThrow('another user');
});

test('a caller that cannot be identified may only ping', async () => {
  const guard = callerGuard(() => Promise.reject(new Error('no table')), testLog);
  await guard({}, { isPing: true });
  await expect(guard({})).rejects.toMatchObject({ reason: 'Forbidden' });
});
