// More lenient than the library's reader about spelling, and stricter about meaning: what it does not understand it
// refuses, with the field's path.
import {
  create,
  type DescEnum,
  type DescField,
  type DescMessage,
  type MessageShape,
  ScalarType,
} from '@bufbuild/protobuf';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';
import { RegattaError } from '../../domain/errors.ts';
import { closestName } from '../../domain/helpers/suggest.ts';
import { quoted } from '../../domain/objects/causes.ts';

const refusal = (path: string, problem: string) =>
  new RegattaError('BadRequest', path ? `${path}: ${problem}` : problem);

const wrongType = (path: string, expected: string, json: unknown) =>
  refusal(path, `expected ${expected}, but got ${quoted(json)}`);

const hint = (word: string, known: readonly string[]): string => {
  const closest = closestName(word, known);
  return closest
    ? `did you mean "${closest}"?`
    : `expected ${known.length > 0 ? `one of ${known.join(', ')}` : 'none'}`;
};

const toSnakeCase = (name: string) => name.replace(/[A-Z]+/g, (capitals) => `_${capitals.toLowerCase()}`);

const fieldsByName = new Map<DescMessage, ReadonlyMap<string, DescField>>();

/** The field that a JSON key names: as in the proto, in lowerCamel or in snake_case. */
export function fieldNamed(schema: DescMessage, key: string): DescField | undefined {
  let fields = fieldsByName.get(schema);
  if (!fields) {
    const spellings = (field: DescField) => [field.name, field.jsonName, toSnakeCase(field.name)];
    fields = new Map(schema.fields.flatMap((field) => spellings(field).map((name) => [name, field])));
    fieldsByName.set(schema, fields);
  }
  return fields.get(key);
}

function readInteger(type: ScalarType, json: unknown, path: string): bigint {
  if (typeof json === 'number' && Number.isInteger(json) && !Number.isSafeInteger(json)) {
    throw refusal(path, 'a number this large is not exact in JSON; write it as a string');
  }
  if ((typeof json !== 'number' && typeof json !== 'string') || !/^-?\d{1,20}$/.test(String(json))) {
    throw wrongType(path, 'a whole number', json);
  }
  const value = BigInt(json);
  const fitted =
    type === ScalarType.UINT64 ? BigInt.asUintN(64, value) : BigInt.asIntN(type === ScalarType.INT64 ? 64 : 32, value);
  if (fitted !== value) throw refusal(path, `${value} is out of range for ${ScalarType[type].toLowerCase()}`);
  return value;
}

function readScalar(type: ScalarType, json: unknown, path: string): unknown {
  if (type === ScalarType.STRING) {
    if (typeof json === 'string') return json;
    throw wrongType(path, 'a string', json);
  }
  if (type === ScalarType.BOOL) {
    if (json === true || json === 'true') return true;
    if (json === false || json === 'false') return false;
    throw wrongType(path, 'true or false', json);
  }
  const value = readInteger(type, json, path);
  return type === ScalarType.INT32 ? Number(value) : value;
}

function readEnum({ values }: DescEnum, json: unknown, path: string): number {
  const wanted = typeof json === 'string' ? json.toLowerCase() : undefined;
  const found = values.find(({ name, number }) => number === json || name.toLowerCase() === wanted);
  if (found) return found.number;
  const names = values.map(({ name }) => name);
  throw refusal(path, `unknown value ${quoted(json)}; ${hint(typeof json === 'string' ? json : '', names)}`);
}

function readValue(field: DescField, json: unknown, path: string): unknown {
  if (field.scalar !== undefined) return readScalar(field.scalar, json, path);
  if (field.enum) return readEnum(field.enum, json, path);
  if (isWrapperDesc(field.message)) return readScalar(field.message.fields[0].scalar, json, path);
  return readMessage(field.message, json, path);
}

function entriesOf(json: unknown, path: string): [string, unknown][] {
  if (typeof json !== 'object' || json === null || Array.isArray(json)) throw wrongType(path, 'an object', json);
  return Object.entries(json);
}

function readField(field: DescField, json: unknown, path: string): unknown {
  if (field.fieldKind === 'map') {
    const entries = entriesOf(json, path);
    return Object.fromEntries(entries.map(([key, item]) => [key, readValue(field, item, `${path}[${key}]`)]));
  }
  if (field.fieldKind !== 'list') return readValue(field, json, path);
  if (!Array.isArray(json)) throw wrongType(path, 'an array', json);
  return json.map((item, index) => readValue(field, item, `${path}[${index}]`));
}

function readMessage(schema: DescMessage, json: unknown, path: string): object {
  const message: Record<string, unknown> = create(schema);
  const given: DescField[] = [];
  for (const [key, value] of entriesOf(json, path)) {
    const field = fieldNamed(schema, key);
    if (!field) {
      const names = schema.fields.map(({ jsonName }) => jsonName);
      throw refusal(path, `unknown field ${quoted(key)}; ${hint(key, names)}`);
    }
    if (value === null) continue;
    const fieldPath = path ? `${path}.${field.name}` : field.name;
    if (given.includes(field)) throw refusal(fieldPath, 'given twice, in two spellings');
    given.push(field);
    message[field.localName] = readField(field, value, fieldPath);
  }
  return message;
}

/** Takes parsed JSON. Throws `BadRequest`, naming the field. */
export const fromProtoJson = <D extends DescMessage>(schema: D, json: unknown): MessageShape<D> =>
  readMessage(schema, json, '') as MessageShape<D>;
