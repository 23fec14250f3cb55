// The page's two streams. Each gives a function that returns what has changed since its last call.

import type { GameServer } from '../domain/gameserver/schema.ts';
import { EVENTS } from '../domain/kinds.ts';
import { versionOf } from '../domain/objects/meta.ts';
import type { Connection } from '../manage/connection.ts';
import { isAboutServer } from '../manage/events.ts';
import { onlyChanges } from './frames.ts';
import type { Inventory } from './inventory.ts';
import { LogTail } from './log-tail.ts';
import { Mirror } from './mirror.ts';
import type { FleetView, OverviewFrame, Sample, ServerDetail, ServerFrame, Status } from './protocol.ts';
import type { Traffic } from './traffic.ts';
import { phaseOf, toDetail, toEndedDetail, toEventView, toRemainsDetail } from './views.ts';

export interface Sources {
  readonly connection: Connection;
  readonly inventory: Inventory;
  readonly traffic: Traffic;
}

const unlessEmpty = <T>(items: readonly T[]) => (items.length > 0 ? items : undefined);

export function overviewFeed({ connection, inventory, traffic }: Sources, signal: AbortSignal): () => OverviewFrame {
  const { namespace, endpoint } = connection;
  const url = new URL(endpoint.url).host;
  const readChanges = inventory.readChanges(signal);
  const [status, fleets] = [onlyChanges<Status>(), onlyChanges<FleetView[]>()];
  let lastSample: Sample | undefined;
  return () => {
    const { servers, removed } = readChanges();
    const samples = traffic.samples.slice(lastSample ? traffic.samples.indexOf(lastSample) + 1 : 0);
    lastSample = traffic.samples.at(-1);
    const { isLoaded, outage, failures } = inventory;
    return {
      status: status({
        url,
        namespace,
        isLoaded,
        outage,
        metricsProblem: traffic.problem,
        failuresProblem: failures.problem,
      }),
      fleets: fleets(inventory.fleets()),
      servers: unlessEmpty(servers),
      removed: unlessEmpty(removed),
      samples: unlessEmpty(samples),
    };
  };
}

function detailOf(inventory: Inventory, name: string, lastSeen?: GameServer): ServerDetail | undefined {
  const present = inventory.find(name);
  if (present) return toDetail(present);
  const remains = inventory.failures.find(name);
  return remains ? toRemainsDetail(remains) : lastSeen && toEndedDetail(lastSeen);
}

export function serverFeed({ connection, inventory }: Sources, name: string, signal: AbortSignal): () => ServerFrame {
  const { store, namespace } = connection;
  const fields = [{ field: 'involvedObject.name', operator: '=', value: name }] as const;
  const events = new Mirror(EVENTS, store, { namespace, fields });
  void events.start(signal);

  let server = inventory.find(name) ?? inventory.failures.find(name)?.server;
  const tail = new LogTail();
  const mayWriteMore = () => {
    const present = inventory.find(name);
    return !!present && phaseOf(present) !== 'failed';
  };
  void tail.follow(connection, name, mayWriteMore, signal);

  const changed = {
    detail: onlyChanges<ServerFrame['detail']>(),
    events: onlyChanges<ServerFrame['events']>(),
    logNote: onlyChanges<string>(),
  };
  return () => {
    server = inventory.find(name) ?? server;
    const items = [...events.values()]
      .filter((event) => isAboutServer(event, server?.metadata.uid))
      .sort((a, b) => versionOf(b) - versionOf(a))
      .map(toEventView);
    return {
      detail: changed.detail(detailOf(inventory, name, server)),
      events: changed.events({ items, problem: events.problem }),
      log: tail.take(),
      logNote: changed.logNote(tail.note),
    };
  };
}
