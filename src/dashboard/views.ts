// Resources, as the page shows them.

import { progressOf } from '../domain/fleet/progress.ts';
import type { Fleet, GameServerSet } from '../domain/fleet/schema.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { isBeforeReady, isFailed, isLeaving, whyFailed } from '../domain/gameserver/state.ts';
import { toHostPort } from '../domain/helpers/host-port.ts';
import type { Event } from '../domain/objects/core.ts';
import type { StringMap } from '../domain/objects/meta.ts';
import { FAILURE_ANNOTATION, FLEET_LABEL, SET_LABEL } from '../domain/objects/well-known.ts';
import { lastSeen, textOf } from '../manage/events.ts';
import type { Remains } from './failures.ts';
import {
  type EventView,
  FAILED_AND_GONE,
  type FleetView,
  type Phase,
  type ServerDetail,
  type ServerRow,
} from './protocol.ts';

const failureOf = ({ metadata }: GameServer) => metadata.annotations?.[FAILURE_ANNOTATION];

export function phaseOf(server: GameServer): Phase {
  const { state } = server.status;
  if (isFailed(state)) return 'failed';
  if (isLeaving(server)) return failureOf(server) ? 'failed' : 'leaving';
  if (isBeforeReady(state) || !state) return 'starting';
  return state === 'Ready' ? 'ready' : state === 'Reserved' ? 'reserved' : 'allocated';
}

const stateOf = (server: GameServer): string =>
  isLeaving(server) && !isFailed(server.status.state) ? 'Shutdown' : server.status.state;

const addressOf = ({ status: { address = '' } }: GameServer, port?: number): string =>
  address && port ? toHostPort(address, port) : address;

function splitLabels(all: StringMap = {}): [fleet: string, others: string] {
  const { [FLEET_LABEL]: fleet = '', [SET_LABEL]: _, ...others } = all;
  return [
    fleet,
    Object.entries(others)
      .map(([key, value]) => `${key}=${value}`)
      .join(' '),
  ];
}

export function toRow(server: GameServer): ServerRow {
  const { metadata, status } = server;
  const [fleet, labels] = splitLabels(metadata.labels);
  const address = addressOf(server, status.ports?.[0]?.port);
  const createdMs = Date.parse(metadata.creationTimestamp);
  const phase = phaseOf(server);
  const failure = phase === 'failed' ? whyFailed(server) : '';
  return [metadata.name, phase, stateOf(server), fleet, address, status.nodeName ?? '', createdMs, labels, failure];
}

export function toRemainsRow({ name, labels, failure, server }: Remains): ServerRow {
  const [fleet, others] = splitLabels(labels);
  const address = server ? addressOf(server, server.status.ports?.[0]?.port) : '';
  return [
    name,
    'failed',
    FAILED_AND_GONE,
    fleet,
    address,
    failure.nodeName ?? '',
    failure.failedAtMs,
    others,
    failure.reason,
  ];
}

export function toDetail(server: GameServer): ServerDetail {
  const { metadata, spec, status } = server;
  return {
    uid: metadata.uid,
    row: toRow(server),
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

/** A server that ended well while it was on show. */
export function toEndedDetail(server: GameServer): ServerDetail {
  const [name, , , ...rest] = toRow(server);
  return { ...toDetail(server), uid: undefined, row: [name, 'leaving', 'Gone', ...rest] };
}

export function toRemainsDetail(remains: Remains): ServerDetail {
  const { server, labels = {} } = remains;
  const facts = server ? toDetail(server) : { ports: [], counters: [], lists: [], labels: Object.entries(labels) };
  return { ...facts, uid: undefined, row: toRemainsRow(remains) };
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
  message: textOf(event),
  count: event.count ?? 1,
});
