import jsonPatch, { type Operation } from 'fast-json-patch';
import { messageOf, RegattaError } from '../errors.ts';
import { isFields } from './fields.ts';

export type Patch = { readonly type: 'merge' | 'json'; readonly body: unknown };

const OPERATIONS = ['add', 'remove', 'replace', 'move', 'copy', 'test'];
const MAX_OPERATIONS = 10_000;
const MAX_COPIED_BYTES = 3 * 1024 * 1024;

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

const isOwn = (holder: unknown, key: string): holder is Record<string, unknown> =>
  typeof holder === 'object' && holder !== null && Object.prototype.propertyIsEnumerable.call(holder, key);

function checkExists(document: unknown, pointer: string): void {
  let value = document;
  for (const key of pointer.split('/').slice(1).map(jsonPatch.unescapePathComponent)) {
    if (!isOwn(value, key)) throw new Error(`there is nothing at ${JSON.stringify(pointer.slice(0, 200))}`);
    value = value[key];
  }
}

/** The library takes inherited names, such as `toString`, for operations and for data. */
function checkOperation(document: unknown, operation: Operation): void {
  const { op, path } = operation;
  if (!OPERATIONS.includes(op)) throw new Error(`op must be one of ${OPERATIONS.join(', ')}`);
  if (typeof path !== 'string') throw new Error('path must be a string');
  if (op === 'move' || op === 'copy') {
    if (typeof operation.from !== 'string') throw new Error('from must be a string');
    checkExists(document, operation.from);
  }
  // A move is checked as its two halves, since the first can shift what the second leads through.
  if (op === 'move') return;
  checkExists(document, op === 'remove' || op === 'replace' ? path : path.slice(0, Math.max(0, path.lastIndexOf('/'))));
}

function applyOperation(document: unknown, operation: Operation): unknown {
  checkOperation(document, operation);
  if (operation.op !== 'move') return jsonPatch.applyOperation(document, operation, true).newDocument;
  const value = jsonPatch.getValueByPointer(document, operation.from);
  const without = applyOperation(document, { op: 'remove', path: operation.from });
  return applyOperation(without, { op: 'add', path: operation.path, value });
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
        copiedBytes += JSON.stringify(jsonPatch.getValueByPointer(document, operation.from))?.length ?? 0;
        if (copiedBytes > MAX_COPIED_BYTES) throw new Error(`it copies more than ${MAX_COPIED_BYTES} bytes`);
      }
      document = applyOperation(document, operation);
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
