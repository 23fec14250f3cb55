// The library's `fromBinary` drops a map key named `__proto__`, and reads a field of the wrong wire type as if it
// were right. Either could widen a selector, so this reads the same descriptors with the library's BinaryReader.
import {
  create,
  type DescField,
  type DescMessage,
  type Message,
  type MessageShape,
  ScalarType,
} from '@bufbuild/protobuf';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';
import { messageOf, RegattaError } from '../../domain/errors.ts';

type Fields = Message & Record<string, unknown>;

/** Two bytes on the wire can make an object of hundreds in memory. */
export const MAX_VALUES = 100_000;

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const decodeUtf8 = (bytes: Uint8Array) => utf8.decode(bytes);

class Reader extends BinaryReader {
  valuesLeft = MAX_VALUES;

  /** Calls `onField` after each tag, up to `end`. */
  eachField(end: number, onField: (number: number, wireType: WireType) => void): void {
    while (this.pos < end) {
      if (--this.valuesLeft < 0) throw new Error(`it holds more than ${MAX_VALUES} values`);
      const [number, wireType] = this.tag();
      onField(number, wireType);
    }
    if (this.pos > end) throw new Error('a field runs past the end of its message');
  }

  /** Reads a length, and returns where what follows it ends. */
  contentEnd(): number {
    return this.uint32() + this.pos;
  }
}

function expectWireType(field: DescField, actual: WireType, expected: WireType): void {
  if (actual !== expected) throw new Error(`${field.parent.name}.${field.name} has the wrong wire type`);
}

function readScalar(reader: Reader, field: DescField, type: ScalarType, wireType: WireType): unknown {
  expectWireType(field, wireType, type === ScalarType.STRING ? WireType.LengthDelimited : WireType.Varint);
  if (type === ScalarType.STRING) return reader.string();
  if (type === ScalarType.BOOL) return reader.bool();
  if (type === ScalarType.INT64) return reader.int64();
  return type === ScalarType.UINT64 ? reader.uint64() : reader.int32();
}

/** A message that comes in several parts is merged into `earlier`, as protobuf requires. */
function readValue(reader: Reader, field: DescField, wireType: WireType, earlier?: unknown): unknown {
  if (!field.message) return readScalar(reader, field, field.scalar ?? ScalarType.INT32, wireType);
  expectWireType(field, wireType, WireType.LengthDelimited);
  const end = reader.contentEnd();
  if (!isWrapperDesc(field.message)) return readMessage(reader, field.message, end, earlier as Fields | undefined);
  const wrapper: Fields = readMessage(reader, field.message, end);
  if (wrapper.$unknown) throw new Error(`${field.parent.name}.${field.name} holds more than a value`);
  return wrapper.value;
}

/** Our maps hold strings or messages. */
function readEntry(reader: Reader, field: DescField, map: object): void {
  let key = '';
  let value: unknown;
  reader.eachField(reader.contentEnd(), (number, wireType) => {
    if (number === 1) key = String(readScalar(reader, field, ScalarType.STRING, wireType));
    else if (number === 2) value = readValue(reader, field, wireType, value);
    else throw new Error(`an entry of ${field.parent.name}.${field.name} has a field ${number}`);
  });
  value ??= field.message ? create(field.message) : '';
  Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

function readMessage(reader: Reader, schema: DescMessage, end: number, message: Fields = create(schema)): Fields {
  reader.eachField(end, (number, wireType) => {
    const field = schema.fields.find((known) => known.number === number);
    if (!field) {
      message.$unknown ??= [];
      message.$unknown.push({ no: number, wireType, data: reader.skip(wireType, number) });
    } else if (field.oneof) {
      message[field.oneof.localName] = { case: field.localName, value: readValue(reader, field, wireType) };
    } else if (field.fieldKind === 'map') {
      expectWireType(field, wireType, WireType.LengthDelimited);
      readEntry(reader, field, message[field.localName] as object);
    } else if (field.fieldKind === 'list') {
      (message[field.localName] as unknown[]).push(readValue(reader, field, wireType));
    } else {
      message[field.localName] = readValue(reader, field, wireType, message[field.localName]);
    }
  });
  return message;
}

/** For our own protos, which have no recursion, bytes or packed numbers in what we read. Throws `BadRequest`. */
export function fromProtoBinary<D extends DescMessage>(schema: D, bytes: Uint8Array): MessageShape<D> {
  try {
    return readMessage(new Reader(bytes, decodeUtf8), schema, bytes.length) as MessageShape<D>;
  } catch (error) {
    throw new RegattaError('BadRequest', `the message is not a valid ${schema.name}: ${messageOf(error)}`);
  }
}

export interface UnknownField {
  /** Of the message that has it. */
  readonly path: string;
  readonly number: number;
}

/** One of the fields that `fromProtoBinary` had no name for, looking only within the given fields. */
export function findUnknownField(message: Message, within: readonly DescField[]): UnknownField | undefined {
  for (const field of within) {
    const value = (message as Fields)[field.localName];
    if (!field.message || typeof value !== 'object' || value === null) continue;
    for (const [key, part] of field.fieldKind === 'message' ? [[undefined, value]] : Object.entries(value)) {
      const number = part.$unknown?.[0]?.no;
      const found = number ? { path: '', number } : findUnknownField(part, field.message.fields);
      if (!found) continue;
      const here = key === undefined ? field.name : `${field.name}[${key}]`;
      return { path: found.path ? `${here}.${found.path}` : here, number: found.number };
    }
  }
}
