// Checks the game's calls on counters, lists and players. Games match the texts of these errors, so they are Agones's.
import { RegattaError } from '../errors.ts';
import type { Counter, GameServer, List } from '../gameserver/schema.ts';
import { MAX_LIST_CAPACITY, withListCapacity, withValues } from '../gameserver/tallies.ts';
import { entryOf } from '../helpers/maps.ts';
import type { Changes, Players } from './changes.ts';
import { valueChangeBetween } from './tally-changes.ts';

function refuse(message: string): never {
  throw new RegattaError('Invalid', message);
}

function toExactNumber(what: string, value: bigint): number {
  if (Number.isSafeInteger(Number(value))) return Number(value);
  return refuse(`out of range. ${what} must be within ±${Number.MAX_SAFE_INTEGER}. Found ${what}: ${value}`);
}

export const counterOf = (server: GameServer, name: string): Counter =>
  entryOf(server.status.counters, name) ?? refuse(`counter not found: ${name}`);

export interface CounterUpdate {
  readonly name: string;
  readonly capacity?: bigint;
  readonly count?: bigint;
  readonly countDiff: bigint;
}

export function planCounterUpdate(server: GameServer, { name, capacity, count, countDiff }: CounterUpdate): Changes {
  if (capacity === undefined && count === undefined && countDiff === 0n) {
    refuse('invalid argument. Malformed CounterUpdateRequest: it needs a capacity, a count or a countDiff');
  }
  const counter = counterOf(server, name);
  if (capacity !== undefined && capacity < 0n) {
    refuse(`out of range. Capacity must be greater than or equal to 0. Found Capacity: ${capacity}`);
  }
  const limit = capacity === undefined ? counter.capacity : toExactNumber('Capacity', capacity);
  const start = count ?? BigInt(Math.min(counter.count, limit));
  for (const step of [start, start + countDiff]) {
    if (step < 0n || step > limit) {
      refuse(`out of range. Count must be within range [0,Capacity]. Found Count: ${step}, Capacity: ${limit}`);
    }
  }
  const diff = Number(countDiff);
  const change = {
    capacity: capacity === undefined ? undefined : limit,
    count: count === undefined ? undefined : Number(count),
    diff,
    ceiling: capacity === undefined ? Infinity : limit + diff,
  };
  return { counters: { [name]: change } };
}

export const listOf = (server: GameServer, name: string): List =>
  entryOf(server.status.lists, name) ?? refuse(`list not found: ${name}`);

export interface ListUpdate {
  readonly list?: { readonly name: string; readonly capacity: bigint; readonly values: readonly string[] };
  readonly updateMask?: { readonly paths: readonly string[] };
}

const LIST_FIELDS = ['name', 'capacity', 'values'];

export function planListUpdate(
  server: GameServer,
  { list, updateMask }: ListUpdate,
  maxItems = MAX_LIST_CAPACITY,
): Changes {
  if (!list || !updateMask) refuse('invalid argument. List and UpdateMask cannot be nil');
  // The Node.js SDK's setListCapacity() sends an empty mask, which by convention means the fields that are filled in.
  const filled = [...(list.capacity ? ['capacity'] : []), ...(list.values.length > 0 ? ['values'] : [])];
  const paths = updateMask.paths.length > 0 ? updateMask.paths : filled;
  if (paths.length === 0) refuse('invalid argument. UpdateMask is empty, and the List has no capacity or values');
  if (!paths.every((path) => LIST_FIELDS.includes(path))) {
    refuse(
      `invalid argument. Field Mask Path(s): [${paths.join(' ')}] are invalid for List. ` +
        `Use valid field name(s): ${LIST_FIELDS.join(', ')}`,
    );
  }
  if (list.capacity < 0n || list.capacity > maxItems) {
    refuse(`out of range. Capacity must be within range [0,${maxItems}]. Found Capacity: ${list.capacity}`);
  }
  const before = entryOf(server.status.lists, list.name) ?? refuse(`not found. ${list.name} List not found`);
  const capacity = paths.includes('capacity') ? Number(list.capacity) : undefined;
  const values = paths.includes('values') ? list.values : before.values;
  const wanted = new Set(values);
  const kept = { ...before, values: before.values.filter((value) => wanted.has(value)) };
  const after = withValues(withListCapacity(kept, capacity ?? before.capacity), values);
  return { lists: { [list.name]: { ...valueChangeBetween(before, after), capacity } } };
}

export function planValueAddition(server: GameServer, name: string, value: string): Changes {
  const { capacity, values } = listOf(server, name);
  if (values.length >= capacity) {
    refuse(`out of range. No available capacity. Current Capacity: ${capacity}, List Size: ${values.length}`);
  }
  if (values.includes(value)) refuse(`already exists. Value: ${value} already in List: ${name}`);
  return { lists: { [name]: { removed: [], added: [value] } } };
}

export function planValueRemoval(server: GameServer, name: string, value: string): Changes {
  if (!listOf(server, name).values.includes(value)) refuse(`not found: value ${value} not in list ${name}`);
  return { lists: { [name]: { removed: [value], added: [] } } };
}

export function playersOf({ status }: GameServer): Players & { readonly ids: readonly string[] } {
  const ids = status.players?.ids ?? [];
  return { count: ids.length, capacity: status.players?.capacity ?? 0, ids };
}

const toPlayerChanges = (capacity: number, ids: readonly string[]): Changes => ({
  players: { count: ids.length, capacity, ids },
});

/** Nothing, if the player is connected already. */
export function planConnection(server: GameServer, id: string): Changes | undefined {
  const { capacity, ids } = playersOf(server);
  if (ids.includes(id)) return undefined;
  if (ids.length >= capacity) refuse('players are already at capacity');
  return toPlayerChanges(capacity, [...ids, id]);
}

/** Nothing, if the player is not connected. */
export function planDisconnection(server: GameServer, id: string): Changes | undefined {
  const { capacity, ids } = playersOf(server);
  const others = ids.filter((other) => other !== id);
  return others.length < ids.length ? toPlayerChanges(capacity, others) : undefined;
}

export const planPlayerCapacity = (server: GameServer, capacity: bigint): Changes =>
  toPlayerChanges(toExactNumber('Capacity', capacity), playersOf(server).ids);
