import jsonPatch, { type Operation } from 'fast-json-patch';
import { messageOf, RegattaError } from '../errors.ts';

export type Patch = { readonly type: 'merge' | 'json'; readonly body: unknown };

const MAX_OPERATIONS = 10_000;
const MAX_COPIED_BYTES = 3 * 1024 * 1024;

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** RFC 7386. */
function merge(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const merged = new Map(isMap(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** RFC 6902. */
function applyOperations(target: unknown, operations: unknown): unknown {
  if (!Array.isArray(operations)) throw new RegattaError('BadRequest', 'a JSON patch must be a list of operations');
  if (operations.length > MAX_OPERATIONS) {
    throw new RegattaError('RequestEntityTooLarge', `a JSON patch may hold at most ${MAX_OPERATIONS} operations`);
  }
  let document = jsonPatch.deepClone(target);
  let copiedBytes = 0;
  for (const [index, operation] of (structuredClone(operations) as Operation[]).entries()) {
    try {
      // Each copy can double the document.
      if (operation.op === 'copy') {
        copiedBytes += JSON.stringify(jsonPatch.getValueByPointer(document, operation.from)).length;
        if (copiedBytes > MAX_COPIED_BYTES) throw new Error(`it copies more than ${MAX_COPIED_BYTES} bytes`);
      }
      document = jsonPatch.applyOperation(document, operation, true).newDocument;
    } catch (cause) {
      // The library's message goes on to print the whole document.
      const [why] = messageOf(cause).split('\n');
      throw new RegattaError('Invalid', `operation ${index} of the JSON patch was rejected: ${why}`, { cause });
    }
  }
  return document;
}

/** Leaves the object as it is. The result is unchecked. */
export const applyPatch = (object: unknown, { type, body }: Patch): unknown =>
  type === 'merge' ? merge(object, body) : applyOperations(object, body);
