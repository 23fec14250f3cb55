import * as z from 'zod';
import type { Immutable, KubeObject } from '../objects/meta.ts';
import { int32, int64, intOrPercent, stringMap, timestamp } from '../objects/schema.ts';

const buffer = z.strictObject({
  bufferSize: intOrPercent.optional(),
  minReplicas: int32.optional(),
  maxReplicas: int32.min(1),
});

const capacityBuffer = z.strictObject({
  key: z.string(),
  bufferSize: intOrPercent,
  minCapacity: int64.optional(),
  maxCapacity: int64.min(1),
});

const endpoint = z.strictObject({
  url: z.string().optional(),
  service: z
    .strictObject({ namespace: z.string(), name: z.string(), path: z.string().optional(), port: int32.optional() })
    .optional(),
  caBundle: z.base64().optional(),
});

const wasm = z.strictObject({
  from: z.strictObject({ url: endpoint }),
  function: z.string().min(1).default('scale'),
  config: stringMap.optional(),
  hash: z
    .string()
    .regex(/^[a-fA-F0-9]{64}$/, 'must be a SHA-256 hash: 64 hexadecimal digits')
    .optional(),
});

const plainPolicy = z.strictObject({
  type: z.enum(['Buffer', 'Webhook', 'Counter', 'List', 'Wasm']),
  buffer: buffer.nullish(),
  counter: capacityBuffer.nullish(),
  list: capacityBuffer.nullish(),
  webhook: endpoint.nullish(),
  wasm: wasm.nullish(),
});

const schedule = z.strictObject({
  between: z.strictObject({ start: timestamp.nullish(), end: timestamp.nullish() }).nullish(),
  activePeriod: z
    .strictObject({
      timezone: z.string().optional(),
      startCron: z.string().max(1000).optional(),
      duration: z.string().optional(),
    })
    .nullish(),
  policy: plainPolicy,
});

const chainEntry = plainPolicy.extend({
  id: z.string().optional(),
  type: z.enum([...plainPolicy.shape.type.options, 'Schedule']),
  schedule: schedule.nullish(),
});

const policy = plainPolicy.extend({
  type: z.enum([...chainEntry.shape.type.options, 'Chain']),
  schedule: schedule.nullish(),
  chain: z.array(chainEntry).nullish(),
});

export const autoscalerSpec = z.strictObject({
  fleetName: z
    .string()
    .min(1)
    .max(63)
    .regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'must be the name of a Fleet'),
  policy,
  sync: z
    .strictObject({
      type: z.enum(['FixedInterval']).optional(),
      fixedInterval: z.strictObject({ seconds: int32.min(1).optional() }).nullish(),
    })
    .optional(),
});

export const autoscalerStatus = z
  .strictObject({
    currentReplicas: z.int32(),
    desiredReplicas: z.int32(),
    lastScaleTime: timestamp.nullable(),
    ableToScale: z.boolean(),
    scalingLimited: z.boolean(),
    lastAppliedPolicy: z.string(),
  })
  .partial();

export type Endpoint = Immutable<z.infer<typeof endpoint>>;
export type BufferPolicy = Immutable<z.infer<typeof buffer>>;
export type CapacityPolicy = Immutable<z.infer<typeof capacityBuffer>>;
export type WasmPolicy = Immutable<z.infer<typeof wasm>>;
export type Schedule = Immutable<z.infer<typeof schedule>>;
export type Policy = Immutable<z.infer<typeof policy>>;

export interface FleetAutoscaler extends KubeObject {
  readonly spec: Immutable<z.infer<typeof autoscalerSpec>>;
  readonly status?: Immutable<z.infer<typeof autoscalerStatus>>;
}
