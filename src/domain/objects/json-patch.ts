// RFC 6902. Libraries take inherited names such as `toString` for data, ban `__proto__`, and walk all that a move moves.
import { messageOf, RegattaError } from '../errors.ts';
import { isSameJson } from '../helpers/equal.ts';
import { type Fields, isFields } from '../helpers/fields.ts';
import { entryOf, setEntry } from '../helpers/maps.ts';
import { quoted } from './causes.ts';

const MAX_OPERATIONS = 10_000;
const MAX_COPIED_BYTES = 3 * 1024 * 1024;

/** Where a pointer leads. There may be nothing there yet. */
interface Place {
  readonly holder: unknown;
  readonly key: string;
  readonly pointer: string;
}

const nothingAt = (pointer: string) => new Error(`there is nothing at ${quoted(pointer)}`);

function read({ holder, key, pointer }: Place): unknown {
  if (typeof holder !== 'object' || !holder || !{}.propertyIsEnumerable.call(holder, key)) throw nothingAt(pointer);
  return (holder as Fields)[key];
}

/** The document is the entry `""` of `top`, so that it can be replaced like any other. */
function locate(top: Fields, pointer: unknown, field: string): Place {
  if (typeof pointer !== 'string' || /^[^/]/.test(pointer)) throw new Error(`${field} must be "" or begin with "/"`);
  let place: Place = { holder: top, key: '', pointer };
  for (const step of pointer.split('/').slice(1)) {
    place = { holder: read(place), key: step.replaceAll('~1', '/').replaceAll('~0', '~'), pointer };
  }
  return place;
}

function put({ holder, key, pointer }: Place, value: unknown): void {
  if (typeof holder !== 'object' || !holder) throw nothingAt(pointer);
  setEntry(holder as Fields, key, value);
}

function add(place: Place, value: unknown): void {
  const { holder, key, pointer } = place;
  if (Array.isArray(holder)) {
    const index = key === '-' ? holder.length : /^\d+$/.test(key) ? Number(key) : Infinity;
    if (index > holder.length) throw new Error(`${quoted(pointer)} is no place in its list`);
    holder.splice(index, 0, value);
  } else put(place, value);
}

function remove(place: Place): unknown {
  const value = read(place);
  const { holder, key } = place;
  if (Array.isArray(holder)) holder.splice(Number(key), 1);
  else delete (holder as Fields)[key];
  return value;
}

function applyOperation(top: Fields, operation: unknown, copy: (value: unknown) => unknown): unknown {
  if (!isFields(operation)) throw new Error('it must be an object');
  const target = () => locate(top, operation.path, 'path');
  const source = () => locate(top, operation.from, 'from');
  const given = () => {
    if (operation.value === undefined) throw new Error('it needs a value');
    return structuredClone(operation.value);
  };
  switch (operation.op) {
    case 'add':
      return add(target(), given());
    case 'remove':
      return remove(target());
    case 'replace':
      read(target());
      return put(target(), given());
    case 'move': {
      if (String(operation.path).startsWith(`${operation.from}/`)) throw new Error('it moves a value into itself');
      // The removal can shift what the path leads through.
      const value = remove(source());
      return add(target(), value);
    }
    case 'copy':
      return add(target(), copy(read(source())));
    case 'test':
      if (isSameJson(read(target()), given())) return;
      throw new Error(`the test of ${quoted(operation.path)} failed`);
    default:
      throw new Error('op must be one of add, remove, replace, move, copy, test');
  }
}

export const toPointerStep = (key: string): string => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;

/** The operations that turn one value into the other. A list that changes its length is replaced whole. */
export function jsonPatchBetween(from: unknown, to: unknown, path = ''): object[] {
  if (Array.isArray(from) && Array.isArray(to) && from.length === to.length) {
    return to.flatMap((item, index) => jsonPatchBetween(from[index], item, `${path}/${index}`));
  }
  if (!isFields(from) || !isFields(to)) return from === to ? [] : [{ op: 'replace', path, value: to }];
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key) => {
    const [before, value, at] = [entryOf(from, key), entryOf(to, key), path + toPointerStep(key)];
    if (value === undefined) return before === undefined ? [] : [{ op: 'remove', path: at }];
    return before === undefined ? [{ op: 'add', path: at, value }] : jsonPatchBetween(before, value, at);
  });
}

export function applyJsonPatch(object: unknown, operations: unknown): unknown {
  if (!Array.isArray(operations)) throw new RegattaError('BadRequest', 'a JSON patch must be a list of operations');
  if (operations.length > MAX_OPERATIONS) {
    throw new RegattaError('RequestEntityTooLarge', `a JSON patch may hold at most ${MAX_OPERATIONS} operations`);
  }
  // Through text, since stored objects share their parts and a change to one part must not show in another.
  const top: Fields = { '': JSON.parse(JSON.stringify(object)) };
  let copiedBytes = 0;
  const copy = (value: unknown) => {
    const text = JSON.stringify(value);
    // Each copy can double the document.
    copiedBytes += text.length;
    if (copiedBytes > MAX_COPIED_BYTES) throw new Error(`it copies more than ${MAX_COPIED_BYTES} bytes`);
    return JSON.parse(text);
  };
  for (const [index, operation] of operations.entries()) {
    try {
      applyOperation(top, operation, copy);
    } catch (cause) {
      throw new RegattaError('Invalid', `operation ${index} of the JSON patch was rejected: ${messageOf(cause)}`);
    }
  }
  return top[''] ?? null;
}
