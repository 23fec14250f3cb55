// Resources, as the page shows them.

import { lastSeen } from '../cli/events.ts';
import { progressOf } from '../domain/fleet/progress.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { isBeforeReady, isFailed, isLeaving } from '../domain/gameserver/state.ts';
import { toHostPort } from '../domain/host-port.ts';
import type { Event } from '../domain/objects/core.ts';
import { FAILURE_ANNOTATION, FLEET_LABEL, SET_LABEL } from '../domain/objects/well-known.ts';
import type { EventView, FleetView, Phase, ServerDetail, ServerRow } from './protocol.ts';

const failureOf = ({ metadata }: GameServer) => metadata.annotations?.[FAILURE_ANNOTATION];

export function phaseOf(server: GameServer): Phase {
  const { state } = server.status;
  if (isFailed(state)) return 'failed';
  if (isLeaving(server)) return failureOf(server) ? 'failed' : 'leaving';
  if (isBeforeReady(state) || !state) return 'starting';
  return state === 'Ready' ? 'ready' : state === 'Reserved' ? 'reserved' : 'allocated';
}

function stateOf(server: GameServer, isGone: boolean): string {
  if (isGone) return phaseOf(server) === 'failed' ? 'Failed, gone' : 'Gone';
  return isLeaving(server) && !isFailed(server.status.state) ? 'Shutdown' : server.status.state;
}

const addressOf = ({ status: { address = '' } }: GameServer, port?: number): string =>
  address && port ? toHostPort(address, port) : address;

export function toRow(server: GameServer, isGone = false): ServerRow {
  const { metadata, status } = server;
  const { [FLEET_LABEL]: fleet = '', [SET_LABEL]: _, ...labels } = metadata.labels ?? {};
  const phase = phaseOf(server);
  return [
    metadata.name,
    isGone && phase !== 'failed' ? 'leaving' : phase,
    stateOf(server, isGone),
    fleet,
    addressOf(server, status.ports?.[0]?.port),
    status.nodeName ?? '',
    Date.parse(metadata.creationTimestamp),
    Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(' '),
  ];
}

export function toDetail(server: GameServer, isGone: boolean): ServerDetail {
  const { metadata, spec, status } = server;
  return {
    uid: metadata.uid,
    row: toRow(server, isGone),
    isGone,
    failure: failureOf(server),
    ports: (status.ports ?? []).map(({ name = '', port }) => ({
      name,
      address: addressOf(server, port) || String(port),
      protocol: spec.ports?.find((declared) => (declared.name ?? '') === name)?.protocol,
    })),
    counters: Object.entries(status.counters ?? {}).map(([name, counter]) => ({ name, ...counter })),
    lists: Object.entries(status.lists ?? {}).map(([name, list]) => ({ name, ...list, values: list.values ?? [] })),
    labels: Object.entries(metadata.labels ?? {}),
  };
}

export function toRollout(fleet: Fleet, sets: readonly GameServerSet[]): FleetView['rollout'] {
  const { up, wanted, oldIdle, oldHeld } = progressOf(fleet, sets, fleet);
  return oldIdle + oldHeld > 0 ? { updated: up, total: wanted + oldHeld, oldInUse: oldHeld } : undefined;
}

export const toEventView = (event: Event): EventView => ({
  uid: event.metadata.uid,
  atMs: Date.parse(lastSeen(event)),
  isWarning: event.type === 'Warning',
  reason: event.reason ?? '',
  message: event.message ?? '',
  count: event.count ?? 1,
});
