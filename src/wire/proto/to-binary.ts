// The library's writer makes several arrays for every field, which for an allocation's reply costs more than the
// rest of the gRPC layer. This one walks the same descriptors and writes into one buffer.
import type { DescMessage, MessageInitShape } from '@bufbuild/protobuf';
import { WireType } from '@bufbuild/protobuf/wire';
import { type Layout, layoutOf, type Slot } from './layout.ts';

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

function writeUint64(value: bigint): void {
  makeRoom(MAX_VARINT_BYTES);
  let rest = value;
  for (; rest > 0x7fn; rest >>= 7n) out[at++] = Number(rest & 0x7fn) | 0x80;
  out[at++] = Number(rest);
}

function writeInteger(number: number, value: number | bigint | boolean): void {
  writeUint32((number << 3) | WireType.Varint);
  const small = Number(value);
  if (small === small >>> 0) writeUint32(small);
  else writeUint64(BigInt.asUintN(64, BigInt(value)));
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
  const lengthBytes = Math.ceil((32 - Math.clz32(length)) / 7);
  makeRoom(MAX_VARINT_BYTES);
  out.copyWithin(start - 1 + lengthBytes, start, at);
  at = start - 1;
  writeUint32(length);
  at += length;
}

function writeScalar(number: number, value: unknown): void {
  if (typeof value === 'string') {
    const start = begin(number);
    makeRoom(3 * value.length);
    at += out.write(value, at);
    end(start);
  } else if (value instanceof Uint8Array) {
    const start = begin(number);
    makeRoom(value.length);
    out.set(value, at);
    at += value.length;
    end(start);
  } else {
    writeInteger(number, value as number | bigint | boolean);
  }
}

function writeValue(number: number, { message }: Slot, value: unknown): void {
  if (message) {
    const start = begin(number);
    if (!message.isWrapper) writeMessage(message, value as Fields);
    else if (value) writeScalar(1, value);
    end(start);
  } else {
    writeScalar(number, value);
  }
}

function chosenValue(message: Fields, { oneof, localName }: Slot): unknown {
  if (!oneof) return message[localName];
  const choice = message[oneof] as Fields | undefined;
  return choice?.case === localName ? choice.value : undefined;
}

function writeMessage({ slots }: Layout, message: Fields): void {
  for (const slot of slots) {
    const value = chosenValue(message, slot);
    if (value === undefined) continue;
    if (slot.kind === 'list') {
      for (const item of value as unknown[]) writeValue(slot.number, slot, item);
    } else if (slot.kind === 'map') {
      for (const key in value as Fields) {
        const start = begin(slot.number);
        writeScalar(1, key);
        writeValue(2, slot, (value as Fields)[key]);
        end(start);
      }
    } else if (value || slot.message || slot.oneof) {
      writeValue(slot.number, slot, value);
    }
  }
}

/** For our own protos, whose numbers are all varints and whose scalars are never `optional`. */
export function toProtoBinary<D extends DescMessage>(schema: D, message: MessageInitShape<D>): Buffer {
  at = 0;
  writeMessage(layoutOf(schema), message as Fields);
  return Buffer.from(out.subarray(0, at));
}
