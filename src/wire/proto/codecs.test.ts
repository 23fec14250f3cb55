// The library's own codecs are the reference for every message that we read or write.
import { create, equals, fromBinary, fromJson, ScalarType, toBinary, toJson } from '@bufbuild/protobuf';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hasReason } from '../../domain/errors.ts';
import {
  AllocationRequestSchema,
  AllocationResponseSchema,
  AllocationService,
} from '../../gen/proto/allocation/allocation_pb.ts';
import { Health } from '../../gen/proto/grpc/health_pb.ts';
import { SDK as Alpha, PlayerIDSchema } from '../../gen/proto/sdk/alpha_pb.ts';
import { SDK as Beta, UpdateListRequestSchema } from '../../gen/proto/sdk/beta_pb.ts';
import { GameServerSchema, SDK } from '../../gen/proto/sdk/sdk_pb.ts';
import { MAX_VALUES } from '../body.ts';
import { fromProtoBinary } from './from-binary.ts';
import { fromProtoJson } from './from-json.ts';
import { toProtoBinary } from './to-binary.ts';
import { toProtoJson } from './to-json.ts';

const seeded = { seed: 20270102, numRuns: 60 };
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 120, maxLength: 130 }));
const scalars = {
  // The reference drops a leading byte order mark.
  [ScalarType.STRING]: text.filter((it) => !it.startsWith('\ufeff')),
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.INT32]: fc.integer(),
  [ScalarType.INT64]: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  [ScalarType.UINT64]: fc.bigInt(0n, 2n ** 64n - 1n),
};

function anyValue(field) {
  if (field.enum) return fc.constantFrom(...field.enum.values.map(({ number }) => number));
  if (!field.message) return scalars[field.scalar];
  return isWrapperDesc(field.message) ? anyValue(field.message.fields[0]) : anyMessage(field.message);
}

function anyMessage(schema) {
  const anyField = (field) => {
    if (field.fieldKind === 'list') return fc.array(anyValue(field), { maxLength: 2 });
    if (field.fieldKind !== 'map') return anyValue(field);
    return fc.dictionary(fc.stringMatching(/^[a-z./]*$/), anyValue(field), { maxKeys: 2, noNullPrototype: true });
  };
  const fields = Object.fromEntries(schema.fields.map((field) => [field.localName, anyField(field)]));
  return fc.record(fields, { requiredKeys: [], noNullPrototype: true });
}

const methods = [AllocationService, Health, SDK, Alpha, Beta].flatMap((service) => service.methods);
const schemas = [...new Set(methods.flatMap(({ input, output }) => [input, output]))];

test.each(schemas)('$typeName is written and read as the library does it', (schema) =>
  fc.assert(
    fc.property(anyMessage(schema), (init) => {
      const message = create(schema, init);
      const isSame = (other) => expect(equals(schema, other, message)).toBe(true);
      isSame(fromBinary(schema, toProtoBinary(schema, init)));
      isSame(fromProtoBinary(schema, toBinary(schema, message)));
      // Its field mask comes from the URL, never from JSON.
      if (schema === UpdateListRequestSchema) return;
      isSame(fromJson(schema, JSON.parse(JSON.stringify(toProtoJson(schema, init)))));
      isSame(fromProtoJson(schema, toJson(schema, message)));
      isSame(fromProtoJson(schema, toJson(schema, message, { enumAsInteger: true, useProtoFieldName: true })));
    }),
    seeded,
  ),
);

describe('binary', () => {
  const schema = AllocationRequestSchema;

  test('that is damaged is refused as a bad request, or else read as the library reads it', () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const outcomes = new Set();
    fc.assert(
      fc.property(anyMessage(schema), damage, (init, changes) => {
        const bytes = toProtoBinary(schema, init);
        for (const [at, value] of changes) bytes[at % bytes.length] = value;
        try {
          expect(equals(schema, fromProtoBinary(schema, bytes), fromBinary(schema, bytes))).toBe(true);
          outcomes.add('read');
        } catch (error) {
          if (!hasReason(error, 'BadRequest')) throw error;
          outcomes.add('refused');
        }
      }),
      { ...seeded, numRuns: 600 },
    );
    expect(outcomes.size).toBe(2);
  });

  test.each([
    { rule: 'a field of the wrong wire type', hex: '4000', why: 'gameServerSelectors has the wrong wire type' },
    { rule: 'a field that outruns its message', hex: '42010a00', why: 'runs past the end of its message' },
    { rule: 'text that is not UTF-8', hex: '0a01ff', why: 'not valid' },
    { rule: 'too many values', hex: '4200'.repeat(MAX_VALUES + 1), why: `more than ${MAX_VALUES} values` },
  ])('with $rule is refused', ({ hex, why }) => {
    expect(() => fromProtoBinary(schema, Buffer.from(hex, 'hex'))).toThrow(why);
  });

  test('keeps a long text, a byte order mark and a key named __proto__', () => {
    const labels = Object.fromEntries([['__proto__', `\ufeff${'⛵'.repeat(20_000)}`]]);
    const read = fromProtoBinary(schema, toProtoBinary(schema, { metadata: { labels } }));
    expect(Object.entries(read.metadata.labels)).toEqual(Object.entries(labels));
  });
});

describe('JSON', () => {
  const read = (json) => fromProtoJson(AllocationRequestSchema, json);
  const selector = (fields) => ({ gameServerSelectors: [fields] });
  const minCount = (value) => selector({ counters: { a: { minCount: value } } });

  test.each([
    {
      rule: 'snake_case',
      json: { game_server_selectors: [{ match_labels: { a_b: 'c' } }] },
      same: selector({ matchLabels: { a_b: 'c' } }),
    },
    {
      rule: 'a boolean in quotes',
      json: { multi_cluster_setting: { enabled: 'true' } },
      same: { multiClusterSetting: { enabled: true } },
    },
    { rule: 'false in quotes', json: { multiClusterSetting: { enabled: 'false' } }, same: { multiClusterSetting: {} } },
    {
      rule: 'an enum in any case',
      json: selector({ gameServerState: 'Allocated' }),
      same: selector({ gameServerState: 1 }),
    },
    { rule: 'null as unset', json: { namespace: null, metadata: null, counters: null }, same: {} },
    { rule: 'all 64 bits in a string', json: minCount('9223372036854775807'), same: minCount(2n ** 63n - 1n) },
  ])('may use $rule', ({ json, same }) => expect(read(json)).toEqual(create(AllocationRequestSchema, same)));

  test.each([
    [{ multi_cluster_settings: {} }, 'unknown field "multi_cluster_settings"; did you mean "multiClusterSetting"?'],
    [{ selectors: [] }, /^unknown field "selectors"; .*gameServerSelectors/],
    [JSON.parse('{"__proto__": {}}'), 'unknown field "__proto__"'],
    [selector({ matchLabel: null }), 'gameServerSelectors[0]: unknown field "matchLabel"; did you mean "matchLabels"?'],
    [selector({ gameServerState: 'Alocated' }), 'gameServerState: unknown value "Alocated"; did you mean "ALLOCATED"?'],
    [{ scheduling: 2 }, 'scheduling: unknown value 2; expected one of Packed, Distributed'],
    [selector({ matchLabels: { a: 'b' }, match_labels: {} }), 'matchLabels: given twice'],
    [selector({ matchLabels: { a: null } }), 'gameServerSelectors[0].matchLabels[a]: expected a string, but got null'],
    [selector(null), 'gameServerSelectors[0]: expected an object, but got null'],
    [{ gameServerSelectors: {} }, 'gameServerSelectors: expected an array'],
    [{ multiClusterSetting: { enabled: 'yes' } }, 'multiClusterSetting.enabled: expected true or false'],
    [minCount(1.5), 'minCount: expected a whole number, but got 1.5'],
    [minCount(2 ** 53), 'minCount: a number this large is not exact'],
    [minCount('9223372036854775808'), 'out of range for int64'],
    [selector({ players: { minAvailable: -1 } }), 'out of range for uint64'],
  ])('%j is refused', (json, why) => expect(() => read(json)).toThrow(why));

  test('is written with proto names and every field', () => {
    expect(toProtoJson(PlayerIDSchema, {})).toEqual({ playerID: '' });
    expect(toProtoJson(GameServerSchema, { spec: { health: {} } })).toEqual({
      object_meta: null,
      spec: { health: { disabled: false, period_seconds: 0, failure_threshold: 0, initial_delay_seconds: 0 } },
      status: null,
    });
    expect(toProtoJson(AllocationResponseSchema, { lists: { a: { capacity: 0n }, b: {} } }).lists).toEqual({
      a: { values: [], capacity: '0' },
      b: { values: [], capacity: null },
    });
  });
});
