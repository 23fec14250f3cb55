import type { MessageInitShape } from '@bufbuild/protobuf';
import type { Counter, GameServer, List } from '../domain/gameserver/schema.ts';
import { MAX_INT32 } from '../domain/helpers/int32.ts';
import { mapValues } from '../domain/helpers/maps.ts';
import { WRITE_ID_ANNOTATION } from '../domain/sdk/pending.ts';
import type { GameServerSchema } from '../gen/proto/sdk/sdk_pb.ts';

export const toUnixSeconds = (timestamp: string | undefined): bigint =>
  BigInt(Math.floor(Date.parse(timestamp ?? '') / 1000) || 0);

export const toCounterMessage = ({ count, capacity }: Counter) => ({
  count: BigInt(count),
  capacity: BigInt(capacity),
});

export const toListMessage = ({ capacity, values }: List) => ({ capacity: BigInt(capacity), values: [...values] });

export function toServerMessage({ metadata, spec, status }: GameServer): MessageInitShape<typeof GameServerSchema> {
  const { [WRITE_ID_ANNOTATION]: _, ...annotations } = metadata.annotations ?? {};
  const { disabled, periodSeconds = 0, failureThreshold = 0, initialDelaySeconds = 0 } = spec.health ?? {};
  const { players } = status;
  return {
    objectMeta: {
      name: metadata.name,
      namespace: metadata.namespace,
      uid: metadata.uid,
      resourceVersion: metadata.resourceVersion,
      generation: BigInt(metadata.generation ?? 0),
      creationTimestamp: toUnixSeconds(metadata.creationTimestamp),
      deletionTimestamp: toUnixSeconds(metadata.deletionTimestamp),
      annotations,
      labels: metadata.labels,
    },
    spec: {
      health: {
        disabled,
        // The resource allows one more than the message can hold.
        periodSeconds: Math.min(periodSeconds, MAX_INT32),
        failureThreshold: Math.min(failureThreshold, MAX_INT32),
        initialDelaySeconds: Math.min(initialDelaySeconds, MAX_INT32),
      },
    },
    status: {
      state: status.state,
      address: status.address,
      addresses: [...(status.addresses ?? [])],
      ports: [...(status.ports ?? [])],
      players: players ? { ...toCounterMessage(players), ids: [...(players.ids ?? [])] } : undefined,
      counters: mapValues(status.counters, toCounterMessage),
      lists: mapValues(status.lists, toListMessage),
    },
  };
}
