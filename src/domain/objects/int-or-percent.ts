import type { FieldCause } from '../errors.ts';
import { invalid } from './causes.ts';

export type IntOrPercent = number | string;

/** The 25 of `"25%"`. Undefined for a number, and for any other text. */
export const percentOf = (value: IntOrPercent): number | undefined =>
  typeof value === 'string' && /^[+-]?\d+%$/.test(value) ? Number.parseInt(value, 10) : undefined;

/** A number as it is, or a percentage of the total. Text that admission would refuse counts as 0. */
export function scaleIntOrPercent(value: IntOrPercent, total: number, rounding: 'up' | 'down'): number {
  if (typeof value === 'number') return value;
  const share = ((percentOf(value) ?? 0) * total) / 100;
  return rounding === 'up' ? Math.ceil(share) : Math.floor(share);
}

/** A share of a Fleet is at least one, and as a percentage it is less than the whole. */
export function checkShare(value: IntOrPercent, field: string): FieldCause[] {
  if (typeof value === 'number') return value >= 1 ? [] : [invalid(field, value, 'must be at least 1')];
  const percent = percentOf(value);
  if (percent === undefined) return [invalid(field, value, 'must be a number without quotes, or end in %')];
  return percent >= 1 && percent <= 99 ? [] : [invalid(field, value, 'must be between 1% and 99%')];
}
