import { isDeepStrictEqual } from 'node:util';
import { type Fields, isFields } from '../objects/fields.ts';
import { entryOf } from '../objects/meta.ts';

/** The JSON merge patch that turns one into the other, or nothing if they are alike. To remove a field, make it null. */
export function mergePatchBetween(before: object, after: object): Fields | undefined {
  const changed = Object.entries(after).flatMap(([key, value]: [string, unknown]) => {
    const old = entryOf(before as Fields, key);
    if (old === value) return [];
    if (!isFields(old) || !isFields(value)) return isDeepStrictEqual(old, value) ? [] : [[key, value] as const];
    const patch = mergePatchBetween(old, value);
    return patch ? [[key, patch] as const] : [];
  });
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
