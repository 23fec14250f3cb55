export function obtain<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

export function increase<Key>(counts: Map<Key, number>, key: Key, amount = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + amount);
}

export function addTo<Key, Member>(sets: Map<Key, Set<Member>>, key: Key, member: Member): void {
  obtain(sets, key, () => new Set()).add(member);
}

/** A set goes with its last member. */
export function removeFrom<Key, Member>(sets: Map<Key, Set<Member>>, key: Key, member: Member): void {
  const members = sets.get(key);
  if (members?.delete(member) && members.size === 0) sets.delete(key);
}

/** Writes to a plain object whose keys users choose, so that `__proto__` is a key like any other. */
export function setEntry<Value>(map: Record<string, Value>, key: string, value: Value): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}
