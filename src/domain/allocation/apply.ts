import type { Counter, GameServer, List } from '../gameserver/schema.ts';
import {
  MAX_LIST_CAPACITY,
  withCount,
  withCounterCapacity,
  withListCapacity,
  withoutValues,
  withValues,
} from '../gameserver/tallies.ts';
import { entryOf, merged } from '../helpers/maps.ts';
import { withMatchBegun } from '../match/ending.ts';
import { ENDED_ANNOTATION, MATCH_ANNOTATION } from '../match/record.ts';
import { quoted } from '../objects/causes.ts';
import { LAST_ALLOCATED_ANNOTATION, RECEIPTS_ANNOTATION } from '../objects/well-known.ts';
import { checkLimits, seatWarningOf, splitLimits } from './match-limits.ts';
import type { AllocatedServer, AllocationRequest, CounterAction, ListAction } from './request.ts';

/** An action that could not be applied, or not in full. The allocation succeeds all the same. */
export interface Skip {
  readonly reason: 'CounterActionError' | 'ListActionError' | 'SeatCountsAsPlayer';
  readonly message: string;
}

/** Takes what became of the action, such as "was skipped". */
type Warn = (what: string) => void;

const MAX_NAMED_VALUES = 5;

function nameValues(values: readonly string[]): string {
  const named = values.slice(0, MAX_NAMED_VALUES).map(quoted).join(', ');
  return values.length > MAX_NAMED_VALUES ? `${named} and ${values.length - MAX_NAMED_VALUES} more` : named;
}

function actOnCounter(counter: Counter, { capacity, action, amount = 0 }: CounterAction, warn: Warn): Counter {
  const sized = capacity === undefined ? counter : withCounterCapacity(counter, capacity);
  if (sized.count < counter.count) warn(`lowered its count from ${counter.count} to the new capacity, ${capacity}`);
  if (!action) return sized;
  const wanted = sized.count + (action === 'Increment' ? amount : -amount);
  const result = withCount(sized, wanted);
  if (result.count !== wanted) warn(`was clamped: the count is ${result.count} of ${result.capacity}, not ${wanted}`);
  return result;
}

function actOnList(list: List, { capacity, addValues = [], deleteValues = [] }: ListAction, warn: Warn): List {
  const isTooLarge = capacity !== undefined && capacity > MAX_LIST_CAPACITY;
  if (isTooLarge) warn(`left its capacity as it was: the most is ${MAX_LIST_CAPACITY}`);
  const sized = capacity === undefined || isTooLarge ? list : withListCapacity(list, capacity);
  const cut = list.values.slice(sized.values.length);
  if (cut.length > 0) warn(`cut ${nameValues(cut)} to fit the new capacity, ${capacity}`);
  // Deleting first makes room, so that a value in a full list can be swapped for another.
  const added = withoutValues({ capacity: 0, values: addValues }, deleteValues).values;
  const result = withValues(withoutValues(sized, deleteValues), added);
  const isFull = result.values.length >= result.capacity;
  const leftOut = isFull ? withoutValues({ capacity: 0, values: added }, result.values).values : [];
  if (leftOut.length > 0)
    warn(`was clamped: its capacity of ${result.capacity} left no room for ${nameValues(leftOut)}`);
  return result;
}

function actOnAll<V, A>(
  values: Readonly<Record<string, V>> | null | undefined,
  actions: Readonly<Record<string, A>>,
  act: (value: V, action: A, warn: Warn) => V,
  { name, warnOf }: { name: string; warnOf: (key: string) => Warn },
) {
  let result = values;
  for (const [key, action] of Object.entries(actions)) {
    const value = entryOf(values, key);
    if (value) result = { ...result, [key]: act(value, action, warnOf(key)) };
    else warnOf(key)(`was skipped: ${name} has none`);
  }
  return result;
}

export interface Stamp {
  /** The time, unique to this allocation, so that it also tells whether this very write has landed. */
  readonly lastAllocated: string;
  readonly receipts: string | undefined;
}

/** Throws `Invalid` if the request gives a time limit that this server cannot keep. */
export function applyAllocation(picked: GameServer, request: AllocationRequest, stamp: Stamp) {
  const { limits, annotations: given } = splitLimits(request.metadata?.annotations);
  if (limits) checkLimits(limits, picked);
  const server = withMatchBegun(picked, stamp.lastAllocated, limits);
  const skips: Skip[] = [];
  const reporting = (type: 'Counter' | 'List') => ({
    name: server.metadata.name,
    warnOf: (key: string) => (what: string) => {
      const message = `the action on ${type.toLowerCase()} ${JSON.stringify(key)} ${what}`;
      skips.push({ reason: `${type}ActionError`, message });
    },
  });
  const status = { ...server.status, state: 'Allocated' as const };
  if (request.counters)
    status.counters = actOnAll(status.counters, request.counters, actOnCounter, reporting('Counter'));
  if (request.lists) status.lists = actOnAll(status.lists, request.lists, actOnList, reporting('List'));

  const seatWarning = seatWarningOf(server, request);
  if (seatWarning) skips.push({ reason: 'SeatCountsAsPlayer', message: seatWarning });

  const annotations = merged<Record<string, string>>(server.metadata.annotations, given);
  annotations[LAST_ALLOCATED_ANNOTATION] = stamp.lastAllocated;
  if (stamp.receipts) annotations[RECEIPTS_ANNOTATION] = stamp.receipts;
  else if (RECEIPTS_ANNOTATION in annotations) delete annotations[RECEIPTS_ANNOTATION];
  const metadata = { ...server.metadata, annotations };
  if (request.metadata?.labels) metadata.labels = merged(metadata.labels, request.metadata.labels);
  return { server: { ...server, metadata, status } satisfies GameServer, skips };
}

export function toAllocatedServer({ metadata, status }: GameServer): AllocatedServer {
  const { ports, address, addresses, nodeName, counters, lists } = status;
  let { annotations } = metadata;
  if (annotations?.[RECEIPTS_ANNOTATION] || annotations?.[MATCH_ANNOTATION]) {
    const { [RECEIPTS_ANNOTATION]: _, [MATCH_ANNOTATION]: _match, [ENDED_ANNOTATION]: _ended, ...others } = annotations;
    annotations = others;
  }
  const marks = { labels: metadata.labels, annotations };
  return {
    gameServerName: metadata.name,
    source: 'local',
    ports,
    address,
    addresses,
    nodeName,
    metadata: marks,
    counters,
    lists,
  };
}
