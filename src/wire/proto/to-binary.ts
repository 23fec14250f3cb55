// The library's writer makes several arrays for every field, which for an allocation's reply costs more than the
// rest of the gRPC layer. This one walks the same descriptors and writes into one buffer.
import type { DescField, DescMessage, MessageInitShape } from '@bufbuild/protobuf';
import { WireType } from '@bufbuild/protobuf/wire';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';

type Fields = Readonly<Record<string, unknown>>;

const MAX_VARINT_BYTES = 10;

// Shared by every message: writing one never pauses.
let out = Buffer.allocUnsafe(1024);
let at = 0;

function makeRoom(bytes: number): void {
  if (at + bytes > out.length) out = Buffer.concat([out], 2 * (at + bytes));
}

function writeUint32(value: number): void {
  makeRoom(MAX_VARINT_BYTES);
  let rest = value;
  for (; rest > 0x7f; rest >>>= 7) out[at++] = (rest & 0x7f) | 0x80;
  out[at++] = rest;
}

function writeInteger(number: number, value: number | bigint | boolean): void {
  writeUint32((number << 3) | WireType.Varint);
  makeRoom(MAX_VARINT_BYTES);
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 0x7fn; rest >>= 7n) out[at++] = Number(rest & 0x7fn) | 0x80;
  out[at++] = Number(rest);
}

/** Leaves one byte for the length, and returns where the content starts. */
function begin(number: number): number {
  writeUint32((number << 3) | WireType.LengthDelimited);
  return ++at;
}

function end(start: number): void {
  const length = at - start;
  if (length <= 0x7f) {
    out[start - 1] = length;
    return;
  }
  const content = Buffer.from(out.subarray(start, at));
  at = start - 1;
  writeUint32(length);
  append(content);
}

function append(bytes: Uint8Array): void {
  makeRoom(bytes.length);
  out.set(bytes, at);
  at += bytes.length;
}

function writeScalar(number: number, value: unknown): void {
  if (typeof value === 'string') {
    const start = begin(number);
    makeRoom(3 * value.length);
    at += out.write(value, at);
    end(start);
  } else if (value instanceof Uint8Array) {
    const start = begin(number);
    append(value);
    end(start);
  } else {
    writeInteger(number, value as number | bigint | boolean);
  }
}

function writeValue(number: number, { message }: DescField, value: unknown): void {
  if (message) {
    const start = begin(number);
    if (!isWrapperDesc(message)) writeMessage(message, value as Fields);
    else if (value) writeScalar(1, value);
    end(start);
  } else {
    writeScalar(number, value);
  }
}

function chosenValue(message: Fields, { oneof, localName }: DescField): unknown {
  if (!oneof) return message[localName];
  const choice = message[oneof.localName] as Fields | undefined;
  return choice?.case === localName ? choice.value : undefined;
}

function writeMessage(schema: DescMessage, message: Fields): void {
  for (const field of schema.fields) {
    const value = chosenValue(message, field);
    if (value === undefined) continue;
    if (field.fieldKind === 'list') {
      for (const item of value as unknown[]) writeValue(field.number, field, item);
    } else if (field.fieldKind === 'map') {
      for (const key of Object.keys(value as Fields)) {
        const start = begin(field.number);
        writeScalar(1, key);
        writeValue(2, field, (value as Fields)[key]);
        end(start);
      }
    } else if (value || field.message || field.oneof) {
      writeValue(field.number, field, value);
    }
  }
}

/** For our own protos, whose numbers are all varints and whose scalars are never `optional`. */
export function toProtoBinary<D extends DescMessage>(schema: D, message: MessageInitShape<D>): Buffer {
  at = 0;
  writeMessage(schema, message as Fields);
  return Buffer.from(out.subarray(0, at));
}
