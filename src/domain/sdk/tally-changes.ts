// A game's changes to a counter or list are kept as differences, so that they merge with those of allocations.
// Any number of them compose into one of bounded size.
import type { Counter, List } from '../gameserver/schema.ts';
import { withCount, withCounterCapacity, withListCapacity, withoutValues, withValues } from '../gameserver/tallies.ts';

export interface CounterChange {
  readonly capacity?: number;
  /** Takes the place of the stored count. */
  readonly count?: number;
  readonly diff: number;
  /** The most that the count can end at. A capacity that was lowered and raised again has still cut it. */
  readonly ceiling: number;
}

export function applyCounterChange(counter: Counter, change: CounterChange): Counter {
  const count = Math.min((change.count ?? counter.count) + change.diff, change.ceiling);
  return withCount(withCounterCapacity(counter, change.capacity ?? counter.capacity), count);
}

export function composeCounterChanges(first: CounterChange, second: CounterChange): CounterChange {
  const capacity = second.capacity ?? first.capacity;
  if (second.count !== undefined) return { ...second, capacity };
  const ceiling = Math.min(first.ceiling + second.diff, second.ceiling);
  return { capacity, count: first.count, diff: first.diff + second.diff, ceiling };
}

export interface ListChange {
  readonly capacity?: number;
  readonly removed: readonly string[];
  readonly added: readonly string[];
}

export function applyListChange(list: List, { capacity = list.capacity, removed, added }: ListChange): List {
  return withValues(withListCapacity(withoutValues(list, removed), capacity), added);
}

const except = (values: readonly string[], unwanted: readonly string[]) =>
  withoutValues({ capacity: 0, values }, unwanted).values;

export const valueChangeBetween = (before: List, after: List): ListChange => ({
  removed: except(before.values, after.values),
  added: except(after.values, before.values),
});

/** `base` is what `first` applies to. Values that come and go without reaching it leave no trace. */
export function composeListChanges(first: ListChange, second: ListChange, base: List | undefined): ListChange {
  const removed = new Set([...first.removed, ...second.removed]);
  return {
    capacity: second.capacity ?? first.capacity,
    removed: base?.values.filter((value) => removed.has(value)) ?? [],
    added: [...new Set([...except(first.added, second.removed), ...second.added])],
  };
}
