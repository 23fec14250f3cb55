// Kubernetes's own kinds, as far as a standalone Regatta keeps them.
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { FieldCause } from '../errors.ts';
import { duplicate, forbidden, invalid, required, tooLong } from '../objects/causes.ts';
import { withBlanks } from '../objects/conform.ts';
import type { StringMap } from '../objects/meta.ts';
import { int32, stringMap, timestamp } from '../objects/schema.ts';

const text = z.string().optional();

export const namespaceFields = {
  spec: z.strictObject({ finalizers: z.array(z.string()).optional() }).optional(),
  status: z.looseObject({ phase: z.enum(['Active', 'Terminating']).optional() }).optional(),
};

export const nodeFields = {
  spec: z
    .looseObject({
      unschedulable: z.boolean().optional(),
      taints: z.array(z.looseObject({ key: z.string() })).optional(),
    })
    .optional(),
  status: z
    .looseObject({ addresses: z.array(z.strictObject({ type: z.string(), address: z.string() })).optional() })
    .optional(),
};

const reference = z.strictObject({
  apiVersion: text,
  kind: text,
  namespace: text,
  name: text,
  uid: text,
  resourceVersion: text,
  fieldPath: text,
});

export const eventFields = {
  involvedObject: reference,
  related: reference.optional(),
  type: text,
  reason: text,
  action: text,
  message: text,
  source: z.strictObject({ component: text, host: text }).optional(),
  reportingComponent: text,
  reportingInstance: text,
  count: int32.optional(),
  series: z.strictObject({ count: int32.optional(), lastObservedTime: timestamp.optional() }).optional(),
  firstTimestamp: timestamp.optional(),
  lastTimestamp: timestamp.optional(),
  eventTime: timestamp.optional(),
};

export const secretFields = {
  type: text,
  immutable: z.boolean().optional(),
  data: withBlanks(z.record(z.string(), z.base64())).optional(),
  stringData: stringMap.optional(),
};

interface SecretContent {
  readonly type?: string;
  readonly immutable?: boolean;
  readonly data?: StringMap;
  readonly stringData?: StringMap;
}

export function withSecretDefaults<T extends SecretContent>(secret: T): T {
  const { stringData, ...stored } = secret;
  const encoded = Object.entries(stringData ?? {}).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  const data = encoded.length > 0 && { data: { ...secret.data, ...Object.fromEntries(encoded) } };
  return { ...stored, type: secret.type || 'Opaque', ...data } as T;
}

const MAX_DATA_BYTES = 1024 * 1024;
const DATA_KEY = /^(?!\.$|\.\.)[-.\w]{1,253}$/;

function* checkKeys(data: StringMap, field: string): Iterable<FieldCause> {
  for (const key of Object.keys(data)) {
    if (DATA_KEY.test(key)) continue;
    yield invalid(`${field}[${key}]`, key, "must be a file name made of alphanumeric characters, '-', '_' or '.'");
  }
}

const bytesIn = (data: StringMap, encoding: BufferEncoding) =>
  Object.values(data).reduce((sum, value) => sum + Buffer.byteLength(value, encoding), 0);

function* checkImmutable(next: ConfigMapContent, previous: ConfigMapContent | undefined): Iterable<FieldCause> {
  if (!previous?.immutable) return;
  const why = 'field is immutable when `immutable` is set';
  if (!next.immutable) yield forbidden('immutable', why);
  for (const field of ['data', 'binaryData'] as const) {
    if (!isDeepStrictEqual(next[field] ?? {}, previous[field] ?? {})) yield forbidden(field, why);
  }
}

export function* checkSecret(secret: SecretContent, previous: SecretContent | undefined): Iterable<FieldCause> {
  const { type, data = {} } = secret;
  yield* checkKeys(data, 'data');
  if (bytesIn(data, 'base64') > MAX_DATA_BYTES) yield tooLong('data', MAX_DATA_BYTES);
  for (const key of type === 'kubernetes.io/tls' ? ['tls.crt', 'tls.key'] : []) {
    if (!Object.hasOwn(data, key)) yield required(`data[${key}]`);
  }
  if (previous?.type && type !== previous.type) yield invalid('type', type, 'field is immutable');
  yield* checkImmutable(secret, previous);
}

export const configMapFields = {
  immutable: z.boolean().optional(),
  data: stringMap.optional(),
  binaryData: withBlanks(z.record(z.string(), z.base64())).optional(),
};

interface ConfigMapContent {
  readonly immutable?: boolean;
  readonly data?: StringMap;
  readonly binaryData?: StringMap;
}

export function* checkConfigMap(map: ConfigMapContent, previous: ConfigMapContent | undefined): Iterable<FieldCause> {
  const { data = {}, binaryData = {} } = map;
  yield* checkKeys(data, 'data');
  yield* checkKeys(binaryData, 'binaryData');
  for (const key of Object.keys(binaryData)) {
    if (Object.hasOwn(data, key)) yield duplicate(`binaryData[${key}]`, key, 'the key is also in `data`');
  }
  if (bytesIn(data, 'utf8') + bytesIn(binaryData, 'base64') > MAX_DATA_BYTES) yield tooLong('data', MAX_DATA_BYTES);
  yield* checkImmutable(map, previous);
}
