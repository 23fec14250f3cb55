import type { Compare } from '../domain/gameserver/priorities.ts';

/** A binary heap that can also remove or reorder any item, in logarithmic time. */
export class Heap<T> {
  readonly #compare: Compare<T>;
  readonly #items: T[] = [];
  readonly #places = new Map<T, number>();

  constructor(compare: Compare<T>) {
    this.#compare = compare;
  }

  get size(): number {
    return this.#items.length;
  }

  /** Place 0 holds the first in order; the rest are in none. */
  at(place: number): T | undefined {
    return this.#items[place];
  }

  /** Adds the item, or moves it to where it now belongs. */
  put(item: T): void {
    this.#settle(item, this.#places.get(item) ?? this.#items.push(item) - 1);
  }

  delete(item: T): boolean {
    const place = this.#places.get(item);
    if (place === undefined) return false;
    this.#places.delete(item);
    const last = this.#items.pop() as T;
    if (last !== item) this.#settle(last, place);
    return true;
  }

  #settle(item: T, from: number): void {
    const items = this.#items;
    let place = from;
    const takeOver = (other: number) => {
      items[place] = items[other] as T;
      this.#places.set(items[other] as T, place);
      place = other;
    };
    while (place > 0 && this.#compare(item, items[(place - 1) >> 1] as T) < 0) takeOver((place - 1) >> 1);
    for (let child = 2 * place + 1; child < items.length; child = 2 * place + 1) {
      if (child + 1 < items.length && this.#compare(items[child + 1] as T, items[child] as T) < 0) child++;
      if (this.#compare(items[child] as T, item) >= 0) break;
      takeOver(child);
    }
    items[place] = item;
    this.#places.set(item, place);
  }
}
