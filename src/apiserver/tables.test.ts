import { expect, test } from 'vitest';
import { ageOf } from './tables.ts';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

test.each([
  [-5, '0s'],
  [119, '119s'],
  [2 * MINUTE, '2m'],
  [10 * MINUTE - 1, '9m59s'],
  [3 * HOUR - 1, '179m'],
  [8 * HOUR - 1, '7h59m'],
  [2 * DAY - 1, '47h'],
  [8 * DAY - 1, '7d23h'],
  [729 * DAY, '729d'],
  [731 * DAY, '2y1d'],
  [9 * 366 * DAY, '9y'],
])('%i seconds is an age of %s', (seconds, age) => expect(ageOf('1970-01-01T00:00:00Z', seconds * 1000)).toBe(age));
