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
import { LAST_ALLOCATED_ANNOTATION, RECEIPTS_ANNOTATION } from '../objects/well-known.ts';
import type { AllocatedServer, AllocationRequest, CounterAction, ListAction } from './request.ts';

/** An action that could not be applied. The allocation succeeds all the same. */
export interface Skip {
  readonly reason: 'CounterActionError' | 'ListActionError';
  readonly message: string;
}

function actOnCounter(counter: Counter, { capacity, action, amount = 0 }: CounterAction): Counter {
  const sized = capacity === undefined ? counter : withCounterCapacity(counter, capacity);
  return action ? withCount(sized, sized.count + (action === 'Increment' ? amount : -amount)) : sized;
}

function actOnList(list: List, { capacity, addValues = [], deleteValues = [] }: ListAction): List {
  const sized = capacity === undefined || capacity > MAX_LIST_CAPACITY ? list : withListCapacity(list, capacity);
  // Deleting first makes room, so that a value in a full list can be swapped for another.
  const added = withoutValues({ capacity: 0, values: addValues }, deleteValues).values;
  return withValues(withoutValues(sized, deleteValues), added);
}

function actOnAll<V, A>(
  values: Readonly<Record<string, V>> | null | undefined,
  actions: Readonly<Record<string, A>>,
  act: (value: V, action: A) => V,
  onMissing: (key: string) => void,
) {
  let result = values;
  for (const [key, action] of Object.entries(actions)) {
    const value = entryOf(values, key);
    if (value) result = { ...result, [key]: act(value, action) };
    else onMissing(key);
  }
  return result;
}

export interface Stamp {
  /** The time, unique to this allocation, so that it also tells whether this very write has landed. */
  readonly lastAllocated: string;
  readonly receipts: string | undefined;
}

export function applyAllocation(server: GameServer, request: AllocationRequest, stamp: Stamp) {
  const skips: Skip[] = [];
  const missing = (type: 'Counter' | 'List') => (key: string) => {
    const message = `the action on ${type.toLowerCase()} ${JSON.stringify(key)} was skipped: ${server.metadata.name} has none`;
    skips.push({ reason: `${type}ActionError`, message });
  };
  const status = { ...server.status, state: 'Allocated' as const };
  if (request.counters) status.counters = actOnAll(status.counters, request.counters, actOnCounter, missing('Counter'));
  if (request.lists) {
    status.lists = actOnAll(status.lists, request.lists, actOnList, missing('List'));
    for (const [key, { capacity = 0 }] of Object.entries(request.lists)) {
      if (capacity <= MAX_LIST_CAPACITY) continue;
      const message = `the capacity of list ${JSON.stringify(key)} was left as it was: the most is ${MAX_LIST_CAPACITY}`;
      skips.push({ reason: 'ListActionError', message });
    }
  }

  const annotations = merged<Record<string, string>>(server.metadata.annotations, request.metadata?.annotations);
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
  if (annotations?.[RECEIPTS_ANNOTATION]) {
    const { [RECEIPTS_ANNOTATION]: _, ...others } = annotations;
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
