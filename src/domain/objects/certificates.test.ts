import { expect, test } from 'vitest';
import { aCertificate } from '../../../test/support/certificates.ts';
import { expiryOf } from './certificates.ts';

test.each([
  { rule: 'a month is time enough', days: { a: [[-300, 31]] }, due: undefined },
  { rule: 'less is not', days: { a: [[-300, 29]] }, due: 'CN=a' },
  { rule: 'an expired one counts', days: { a: [[-2, -1]] }, due: 'CN=a' },
  { rule: 'a short-lived one counts only late', days: { a: [[-1, 1]] }, due: undefined },
  { rule: 'each of a chain counts', days: { a: [[-1, 300]], b: [[-300, 1]] }, due: 'CN=b' },
  {
    rule: 'one beside its renewal does not',
    days: {
      a: [
        [-300, 1],
        [-1, 300],
      ],
    },
    due: undefined,
  },
])('$rule', async ({ days, due }) => {
  let pem = '';
  for (const [name, spans] of Object.entries(days)) {
    for (const span of spans) pem += (await aCertificate({ name, validHours: span.map((day) => day * 24) })).cert;
  }
  expect(expiryOf(pem, Date.now())?.subject).toBe(due);
});
