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
import { messageOf, RegattaError } from '../../domain/errors.ts';
import { setEntry } from '../../domain/helpers/maps.ts';
import { MAX_VALUES } from '../body.ts';
import { type Layout, layoutOf, type Slot } from './layout.ts';

type Fields = Message & Record<string, unknown>;

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const decodeUtf8 = (bytes: Uint8Array) => utf8.decode(bytes);

class Reader extends BinaryReader {
  valuesLeft = MAX_VALUES;
  hasUnknown = false;

  /** Of the field whose number was read last. */
  wireType = WireType.Varint;

  /** The number of the next field before `end`, or 0 if there is none. */
  nextField(end: number): number {
    if (this.pos > end) throw new Error('a field runs past the end of its message');
    if (this.pos === end) return 0;
    if (--this.valuesLeft < 0) throw new Error(`it holds more than ${MAX_VALUES} values`);
    const tag = this.tag();
    this.wireType = tag[1];
    return tag[0];
  }

  expect(slot: Slot, wireType: WireType): void {
    if (this.wireType !== wireType) throw new Error(`${slot.fullName} has the wrong wire type`);
  }

  /** Reads a length, and returns where what follows it ends. */
  contentEnd(slot: Slot): number {
    this.expect(slot, WireType.LengthDelimited);
    return this.uint32() + this.pos;
  }
}

function readScalar(reader: Reader, slot: Slot, type: ScalarType): unknown {
  reader.expect(slot, type === ScalarType.STRING ? WireType.LengthDelimited : WireType.Varint);
  if (type === ScalarType.STRING) return reader.string();
  if (type === ScalarType.BOOL) return reader.bool();
  if (type === ScalarType.INT64) return reader.int64();
  return type === ScalarType.UINT64 ? reader.uint64() : reader.int32();
}

/** A message that comes in several parts is merged into `earlier`, as protobuf requires. */
function readValue(reader: Reader, slot: Slot, earlier?: unknown): unknown {
  if (!slot.message) return readScalar(reader, slot, slot.scalar);
  const end = reader.contentEnd(slot);
  if (!slot.message.isWrapper) return readMessage(reader, slot.message, end, earlier as Fields | undefined);
  const wrapper = readMessage(reader, slot.message, end);
  if (wrapper.$unknown) throw new Error(`${slot.fullName} holds more than a value`);
  return wrapper.value;
}

/** Our maps hold strings or messages. */
function readEntry(reader: Reader, slot: Slot, map: Fields): void {
  const end = reader.contentEnd(slot);
  let key = '';
  let value: unknown;
  for (let number = reader.nextField(end); number; number = reader.nextField(end)) {
    if (number === 1) key = String(readScalar(reader, slot, ScalarType.STRING));
    else if (number === 2) value = readValue(reader, slot, value);
    else throw new Error(`an entry of ${slot.fullName} has a field ${number}`);
  }
  setEntry(map, key, value ?? (slot.message ? create(slot.message.schema) : ''));
}

function readMessage(reader: Reader, layout: Layout, end: number, message: Fields = create(layout.schema)): Fields {
  for (let number = reader.nextField(end); number; number = reader.nextField(end)) {
    const slot = layout.byNumber.get(number);
    if (!slot) {
      const { wireType } = reader;
      reader.hasUnknown = true;
      message.$unknown ??= [];
      message.$unknown.push({ no: number, wireType, data: reader.skip(wireType, number) });
    } else if (slot.oneof) {
      message[slot.oneof] = { case: slot.localName, value: readValue(reader, slot) };
    } else if (slot.kind === 'map') {
      readEntry(reader, slot, message[slot.localName] as Fields);
    } else if (slot.kind === 'list') {
      (message[slot.localName] as unknown[]).push(readValue(reader, slot));
    } else {
      message[slot.localName] = readValue(reader, slot, message[slot.localName]);
    }
  }
  return message;
}

/** For our own protos, which have no bytes or packed numbers in what we read. Throws `BadRequest`. */
export function readProtoBinary<D extends DescMessage>(schema: D, bytes: Uint8Array) {
  try {
    const reader = new Reader(bytes, decodeUtf8);
    const message = readMessage(reader, layoutOf(schema), bytes.length) as MessageShape<D>;
    return { message, hasUnknown: reader.hasUnknown };
  } catch (error) {
    throw new RegattaError('BadRequest', `the message is not a valid ${schema.name}: ${messageOf(error)}`);
  }
}

export const fromProtoBinary = <D extends DescMessage>(schema: D, bytes: Uint8Array): MessageShape<D> =>
  readProtoBinary(schema, bytes).message;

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
