import { expect, test } from 'vitest';
import { RegattaError } from '../domain/errors.ts';
import { fromStatus, toStatus } from './status.ts';

test.each(['AlreadyExists', 'Conflict', 'Invalid', 'OutcomeUnknown', 'Timeout'])('%s survives the wire', (reason) => {
  const details = { causes: [{ reason: 'FieldValueRequired', field: 'spec', message: 'Required value' }] };
  const status = toStatus(new RegattaError(reason, 'why', { details }));
  expect(fromStatus(status.code, JSON.stringify(status))).toMatchObject({ reason, message: 'why', details });
});

test("a bug's text stays off the wire", () =>
  expect(toStatus(new Error('a secret'))).toMatchObject({ code: 500, message: expect.not.stringContaining('secret') }));

test.each([
  {
    rule: 'an unknown reason is read by its code',
    code: 410,
    body: { reason: 'Gone', message: 'old' },
    reason: 'Expired',
    message: 'old',
  },
  {
    rule: "a proxy's words are kept",
    code: 502,
    body: 'Bad Gateway\n',
    reason: 'InternalError',
    message: 'HTTP 502: Bad Gateway',
  },
  { rule: 'no body leaves the code', code: 418, body: undefined, reason: 'BadRequest', message: 'HTTP 418' },
])('$rule', ({ code, body, reason, message }) => expect(fromStatus(code, body)).toMatchObject({ reason, message }));
