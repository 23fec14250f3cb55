import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseQuantityNanos } from './quantity.ts';

const RUNS = { seed: 7, numRuns: 3000 };
const UNITS = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  '': 1,
  k: 1e3,
  G: 1e9,
  E: 1e18,
  Ki: 2 ** 10,
  Ei: 2 ** 60,
  e3: 1e3,
  'E-2': 1e-2,
};

test('a quantity is its number times its unit, rounded up to a billionth', () => {
  const digits = fc.stringMatching(/^\d{1,12}$/);
  const property = fc.property(digits, digits, fc.constantFrom(...Object.keys(UNITS)), (whole, fraction, unit) => {
    const text = `${whole}.${fraction}${unit}`;
    const nanos = Number(`${whole}.${fraction}`) * UNITS[unit] * 1e9;
    expect(Number(parseQuantityNanos(text))).toBeGreaterThanOrEqual(nanos * (1 - 1e-14));
    expect(Number(parseQuantityNanos(text))).toBeLessThan(nanos * (1 + 1e-14) + 1);
    expect(parseQuantityNanos(`-${text}`)).toBe(-parseQuantityNanos(text));
  });
  fc.assert(property, RUNS);
});

test('any text is refused, or is a number of bounded size', () => {
  const piece = fc.constantFrom(...'019.+-eEiKm \n٣', '9'.repeat(30));
  const property = fc.property(fc.string({ unit: piece, maxLength: 6 }), (text) => {
    const nanos = parseQuantityNanos(text);
    if (nanos === undefined) return;
    expect(Number.parseFloat(text)).not.toBeNaN();
    expect(text).toBe(text.trim());
    expect(`${nanos}`.length).toBeLessThan(200);
  });
  fc.assert(property, RUNS);
});
