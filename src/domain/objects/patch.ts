import { isFields } from '../helpers/fields.ts';
import { applyJsonPatch } from './json-patch.ts';

export type Patch = { readonly type: 'merge' | 'json'; readonly body: unknown };

/** RFC 7386. */
function merge(target: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const merged = new Map(isFields(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** Leaves the object as it is. The result is unchecked. */
export const applyPatch = (object: unknown, { type, body }: Patch): unknown =>
  type === 'merge' ? merge(object, body) : applyJsonPatch(object, body);
