import * as z from 'zod';
import type { PodTemplate } from '../objects/core.ts';
import type { Immutable, KubeObject } from '../objects/meta.ts';
import { int64, scheduling, timestamp } from '../objects/schema.ts';
import { STATES } from './state.ts';

const portNumber = z.int32().min(1).max(65535);
const seconds = z.int().min(0).max(2147483648);

const port = z.strictObject({
  name: z.string().optional(),
  portPolicy: z.enum(['Dynamic', 'Static', 'Passthrough', 'None']).optional(),
  range: z.string().optional(),
  protocol: z.enum(['UDP', 'TCP', 'TCPUDP']).optional(),
  container: z.string().optional(),
  containerPort: portNumber.optional(),
  hostPort: portNumber.optional(),
});

const counter = z.strictObject({ count: int64.default(0), capacity: int64.default(1000) });
const list = z.strictObject({ capacity: int64.default(1000), values: z.array(z.string()).default([]) });
const counters = z.record(z.string(), counter).nullish();
const lists = z.record(z.string(), list).nullish();
const eviction = z.strictObject({ safe: z.enum(['Always', 'OnUpgrade', 'Never']).optional() }).optional();

export const gameServerSpec = z.strictObject({
  template: z.custom<PodTemplate>(),
  container: z.string().max(63).optional(),
  ports: z.array(port).nullish(),
  health: z
    .strictObject({
      disabled: z.boolean().optional(),
      initialDelaySeconds: seconds.optional(),
      periodSeconds: seconds.optional(),
      failureThreshold: seconds.min(1).optional(),
    })
    .optional(),
  scheduling: scheduling.optional(),
  sdkServer: z
    .strictObject({
      logLevel: z.enum(['Error', 'Info', 'Debug', 'Trace']).optional(),
      grpcPort: portNumber.optional(),
      httpPort: portNumber.optional(),
    })
    .optional(),
  players: z.strictObject({ initialCapacity: int64.optional() }).nullish(),
  counters,
  lists,
  eviction,
  immutableReplicas: z.int().min(1).max(1).optional(),
});

export const gameServerStatus = z.strictObject({
  state: z.enum(STATES),
  ports: z.array(z.strictObject({ name: z.string().optional(), port: z.int32() })).nullish(),
  address: z.string().optional(),
  addresses: z.array(z.strictObject({ type: z.string(), address: z.string() })).nullish(),
  nodeName: z.string().optional(),
  reservedUntil: timestamp.nullish(),
  players: z.strictObject({ count: int64, capacity: z.int(), ids: z.array(z.string()).nullish() }).nullish(),
  counters,
  lists,
  eviction,
  immutableReplicas: z.int().min(1).max(1).optional(),
});

export type Port = Immutable<z.infer<typeof port>>;
export type Counter = Immutable<z.infer<typeof counter>>;
export type List = Immutable<z.infer<typeof list>>;
export type GameServerSpec = Immutable<z.infer<typeof gameServerSpec>>;
export type GameServerStatus = Immutable<z.infer<typeof gameServerStatus>>;

export interface GameServer extends KubeObject {
  readonly spec: GameServerSpec;
  readonly status: GameServerStatus;
}
