import { hasReason, ignoring } from '../domain/errors.ts';
import { EVENTS, FAILURES, FLEETS, GAME_SERVERS } from '../domain/kinds.ts';
import type { Event } from '../domain/objects/core.ts';
import { controllerOf, entryOf, type KubeObject, type StringMap, toTimestamp } from '../domain/objects/meta.ts';
import type { FieldRequirement } from '../domain/objects/selector.ts';
import { FAILURE_ANNOTATION, FLEET_LABEL } from '../domain/objects/well-known.ts';
import { newestFirst } from '../domain/records/evidence.ts';
import { type Connection, withConnection } from './connection.ts';
import { lastSeen } from './events.ts';
import { inFleet } from './fleet-parts.ts';
import { LAST_APPLIED } from './last-applied.ts';
import type { ConnectionOptions } from './options.ts';
import { findObjects, parseTargets, type Target } from './targets.ts';
import { aligner, note, plain, print, toData } from './terminal.ts';

interface DescribeOptions extends ConnectionOptions {
  readonly selector?: string;
}

interface Described extends KubeObject {
  readonly spec?: unknown;
  readonly status?: unknown;
  /** A Secret's. */
  readonly data?: StringMap;
}

const section = (title: string, text: string) =>
  [`${title}:`, ...text.split('\n').map((line) => `  ${plain(line)}`)].join('\n');

function toSummary({ kind, metadata }: KubeObject): string {
  const { [LAST_APPLIED]: _, [FAILURE_ANNOTATION]: failure, ...annotations } = metadata.annotations ?? {};
  const owner = controllerOf(metadata);
  const pairs = (title: string, map: StringMap = {}) =>
    Object.entries(map).map(([key, value], index) => [index === 0 ? title : '', `${key}=${value}`]);
  const rows = [
    [`${kind}:`, metadata.name],
    ['Namespace:', metadata.namespace],
    ['Failure:', failure],
    ['Created:', metadata.creationTimestamp],
    ['Deleting since:', metadata.deletionTimestamp],
    ['Controlled by:', owner && `${owner.kind}/${owner.name}`],
    ...pairs('Labels:', metadata.labels),
    ...pairs('Annotations:', annotations),
  ];
  return aligner()(rows.filter(([, value]) => value));
}

function toEventTable(events: readonly Event[]): string {
  const rows = events
    .toSorted((a, b) => lastSeen(a).localeCompare(lastSeen(b)))
    .map((event) => [lastSeen(event), event.type, event.reason, event.count ?? 1, event.message]);
  return section('Events', rows.length ? aligner()([['TIME', 'TYPE', 'REASON', 'COUNT', 'MESSAGE'], ...rows]) : 'none');
}

async function toDescription(object: Described, events: readonly Event[], failures?: string): Promise<string> {
  const sizes = Object.entries(object.data ?? {}).map(([key, value]) => [
    `${key}:`,
    `${Buffer.byteLength(value, 'base64')} bytes`,
  ]);
  return [
    toSummary(object),
    object.spec && section('Spec', await toData(object.spec, 'yaml')),
    object.status && section('Status', await toData(object.status, 'yaml')),
    sizes.length > 0 && section('Data', aligner()(sizes)),
    failures,
    toEventTable(events),
  ]
    .filter(Boolean)
    .join('\n');
}

async function eventsOf({ store, namespace }: Connection, { kind, name }: Target): Promise<readonly Event[]> {
  const fields: FieldRequirement[] = [{ field: 'involvedObject.kind', operator: '=', value: kind.kind }];
  if (name) fields.push({ field: 'involvedObject.name', operator: '=', value: name });
  const query = { namespace: kind.namespaced ? namespace : undefined, fields };
  return (await store.list(EVENTS, query).catch(ignoring('Forbidden')))?.items ?? [];
}

/** A failed server is soon replaced. Its record and its Events say what happened to it. */
async function describeGone(connection: Connection, { kind, name = '' }: Target, events: readonly Event[]) {
  const { store, namespace } = connection;
  if (kind !== GAME_SERVERS) return undefined;
  const failure = await store.get(FAILURES, { namespace, name }).catch(ignoring('NotFound', 'Forbidden'));
  if (!failure) return undefined;
  const { state, reason, nodeName, failedAtMs } = failure.spec;
  const rows = [
    [`${kind.kind}:`, `${name} (gone)`],
    ['Namespace:', namespace],
    ['Fleet:', entryOf(failure.metadata.labels, FLEET_LABEL)],
    ['Node:', nodeName],
    ['Failed:', toTimestamp(failedAtMs)],
    ['State:', state],
    ['Failure:', reason],
    ['Output:', `regatta logs ${name} -n ${namespace}`],
  ];
  return `${aligner()(rows.filter(([, value]) => value))}\n${toEventTable(events)}`;
}

/** Gives a function that lists a Fleet's recent failures, if it has any. */
async function failureTables({ store, namespace }: Connection, { name }: Target) {
  const query = name ? inFleet({ namespace, name }) : { namespace };
  const listing = await store.list(FAILURES, query).catch(ignoring('NotFound', 'Forbidden'));
  const failures = newestFirst(listing?.items ?? []);
  return (fleet: KubeObject) => {
    const rows = failures
      .filter(({ metadata }) => entryOf(metadata.labels, FLEET_LABEL) === fleet.metadata.name)
      .map(({ metadata, spec }) => [toTimestamp(spec.failedAtMs), metadata.name, spec.reason]);
    return rows.length > 0 ? section('Recent failures', aligner()([['TIME', 'SERVER', 'REASON'], ...rows])) : '';
  };
}

async function describeTarget(connection: Connection, target: Target, selector?: string): Promise<string[]> {
  const events = await eventsOf(connection, target);
  let objects: readonly KubeObject[];
  try {
    objects = await findObjects(connection, target, selector);
  } catch (error) {
    if (!hasReason(error, 'NotFound')) throw error;
    const gone = await describeGone(connection, target, events);
    if (gone) return [gone];
    if (events.length > 0) print(toEventTable(events));
    throw error;
  }
  const failuresOf = target.kind === FLEETS ? await failureTables(connection, target) : undefined;
  const eventsByUid: Record<string, Event[]> = Object.fromEntries(objects.map(({ metadata }) => [metadata.uid, []]));
  for (const event of events) entryOf(eventsByUid, event.involvedObject.uid ?? '')?.push(event);
  return Promise.all(
    objects.map((object) => toDescription(object, eventsByUid[object.metadata.uid] ?? [], failuresOf?.(object))),
  );
}

export async function describe(words: readonly string[], options: DescribeOptions): Promise<void> {
  const targets = parseTargets(words, options.selector);
  await withConnection(options, async (connection) => {
    const found = await Promise.all(targets.map((target) => describeTarget(connection, target, options.selector)));
    const texts = found.flat();
    if (texts.length > 0) print(texts.join('\n\n'));
    else note(`Nothing found in the namespace ${connection.namespace}.`);
  });
}
