import { isDeepStrictEqual } from 'node:util';
import { type Fields, isFields } from '../helpers/fields.ts';
import { entryOf } from '../helpers/maps.ts';

/**
 * The JSON merge patch that brings `live` to `wanted`, or nothing if it is there. A list is replaced whole. A field is
 * removed if `wanted` makes it null, or leaves it out where `wantedBefore` had it.
 */
export function mergePatchBetween(live: object, wanted: object, wantedBefore: Fields = {}): Fields | undefined {
  const removals = Object.keys(wantedBefore).flatMap((key) => (Object.hasOwn(wanted, key) ? [] : [[key, null]]));
  const changes = Object.entries(wanted).flatMap(([key, value]: [string, unknown]) => {
    const [before, now] = [entryOf(wantedBefore, key), entryOf(live as Fields, key)];
    if (value === now || (value === null && before === null)) return [];
    if (!isFields(value) || !isFields(now)) return isDeepStrictEqual(value, now) ? [] : [[key, value]];
    const patch = mergePatchBetween(now, value, isFields(before) ? before : undefined);
    return patch ? [[key, patch]] : [];
  });
  return removals.length + changes.length > 0 ? Object.fromEntries([...removals, ...changes]) : undefined;
}
