import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameReader, frame } from './framing.ts';
import { Code, GrpcError } from './status.ts';

const LIMIT = 300;
const seeded = { seed: 20270102, numRuns: 2000 };
const cuts = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
const payload = fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes));

const compressed = (message: Buffer) => frame(gzipSync(message)).fill(1, 0, 1);

/** All that a reader makes of these bytes when they come in chunks of these sizes. */
function readAll(bytes: Buffer, sizes: number[], { limit = LIMIT, isGzip = true } = {}) {
  const reader = new FrameReader(limit, isGzip);
  const messages = [];
  try {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const end = at + sizes[turn % sizes.length];
      reader.read(bytes.subarray(at, end), (message) => messages.push(message));
      at = end;
    }
    return { messages, isMidMessage: reader.isMidMessage };
  } catch (error) {
    if (!(error instanceof GrpcError)) throw error;
    return { messages, code: error.code };
  }
}

test('messages come out whole, however the stream is cut', () =>
  fc.assert(
    fc.property(fc.array(fc.tuple(payload, fc.boolean())), cuts, (sent, sizes) => {
      const bytes = Buffer.concat(sent.map(([message, isGzip]) => (isGzip ? compressed(message) : frame(message))));
      const { messages, isMidMessage } = readAll(bytes, sizes);
      return !isMidMessage && Buffer.concat(messages.map(frame)).equals(Buffer.concat(sent.map(([it]) => frame(it))));
    }),
    seeded,
  ));

test('a damaged stream gives the same messages and the same refusal, however it is cut', () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const part = fc.oneof(payload.map(frame), payload.map(compressed), payload);
  fc.assert(
    fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), damage, cuts, (parts, changes, sizes) => {
      const bytes = Buffer.concat(parts);
      for (const [at, value] of changes) bytes[at % bytes.length] = value;
      const asText = ({ messages, ...rest }) => ({ ...rest, messages: messages.map((it) => it.toString('hex')) });
      expect(asText(readAll(bytes, sizes))).toEqual(asText(readAll(bytes, [bytes.length])));
    }),
    seeded,
  );
});

test.each([
  {
    rule: 'a length over the limit, before its body',
    bytes: Buffer.from([0, 255, 255, 255, 255]),
    code: Code.InvalidArgument,
  },
  { rule: 'gzip that inflates past the limit', bytes: compressed(Buffer.alloc(LIMIT + 1)), code: Code.InvalidArgument },
  { rule: 'gzip that is not', bytes: Buffer.from([1, 0, 0, 0, 1, 7]), code: Code.Internal },
  { rule: 'gzip that was not announced', bytes: compressed(Buffer.alloc(1)), isGzip: false, code: Code.Internal },
  { rule: 'an unknown flag', bytes: Buffer.from([2, 0, 0, 0, 0]), code: Code.Internal },
])('refuses $rule', ({ bytes, isGzip, code }) =>
  expect(readAll(bytes, [1], { isGzip })).toEqual({ messages: [], code }),
);

test('a megabyte that comes a byte at a time is put together', () => {
  const message = Buffer.alloc(2 ** 20, 'regatta');
  expect(readAll(frame(message), [1], { limit: message.length }).messages[0].equals(message)).toBe(true);
});
