import { expect, test } from 'vitest';
import { LAST_APPLIED, lastAppliedOf, withLastApplied } from './last-applied.ts';

test('the record is sorted and escaped as by kubectl, and never holds an older record', () => {
  const object = { kind: 'K', apiVersion: 'v1', metadata: { name: 'a<b', annotations: { [LAST_APPLIED]: '{}' } } };
  expect(withLastApplied(object).metadata.annotations).toEqual({
    [LAST_APPLIED]: '{"apiVersion":"v1","kind":"K","metadata":{"annotations":{},"name":"a\\u003cb"}}\n',
  });
});

test.each(['{', 'null', '[1]'])('the unusable record %s removes nothing', (text) => {
  expect(lastAppliedOf({ metadata: { annotations: { [LAST_APPLIED]: text } } })).toEqual({});
});
