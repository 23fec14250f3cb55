import { hasReason, ignoring } from '../domain/errors.ts';
import { EVENTS } from '../domain/kinds.ts';
import type { Event } from '../domain/objects/core.ts';
import { controllerOf, entryOf, type KubeObject, type StringMap } from '../domain/objects/meta.ts';
import type { FieldRequirement } from '../domain/objects/selector.ts';
import { FAILURE_ANNOTATION } from '../domain/objects/well-known.ts';
import { type Connection, withConnection } from './connection.ts';
import type { ConnectionOptions } from './options.ts';
import { findObjects, parseTargets, type Target } from './targets.ts';
import { aligner, note, plain, print, toData } from './terminal.ts';
import { LAST_APPLIED } from './three-way.ts';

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

const lastSeen = (event: Event) => event.lastTimestamp ?? event.metadata.creationTimestamp;

function toEventTable(events: readonly Event[]): string {
  const rows = events
    .toSorted((a, b) => lastSeen(a).localeCompare(lastSeen(b)))
    .map((event) => [lastSeen(event), event.type, event.reason, event.count ?? 1, event.message]);
  return section('Events', rows.length ? aligner()([['TIME', 'TYPE', 'REASON', 'COUNT', 'MESSAGE'], ...rows]) : 'none');
}

async function toDescription(object: Described, events: readonly Event[]): Promise<string> {
  const sizes = Object.entries(object.data ?? {}).map(([key, value]) => [
    `${key}:`,
    `${Buffer.byteLength(value, 'base64')} bytes`,
  ]);
  return [
    toSummary(object),
    object.spec && section('Spec', await toData(object.spec, 'yaml')),
    object.status && section('Status', await toData(object.status, 'yaml')),
    sizes.length > 0 && section('Data', aligner()(sizes)),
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

async function describeTarget(connection: Connection, target: Target, selector?: string): Promise<string[]> {
  const events = await eventsOf(connection, target);
  const objects = await findObjects(connection, target, selector).catch((error) => {
    // A failed server is soon replaced, and its Events say what happened to it.
    if (hasReason(error, 'NotFound') && events.length > 0) print(toEventTable(events));
    throw error;
  });
  const eventsByUid: Record<string, Event[]> = Object.fromEntries(objects.map(({ metadata }) => [metadata.uid, []]));
  for (const event of events) entryOf(eventsByUid, event.involvedObject.uid ?? '')?.push(event);
  return Promise.all(objects.map((object) => toDescription(object, eventsByUid[object.metadata.uid] ?? [])));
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
