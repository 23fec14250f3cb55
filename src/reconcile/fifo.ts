/** A first-in, first-out list. `Array.shift` and the first entry of a Set both slow down as they grow. */
export class Fifo<T> {
  #arriving: T[] = [];
  #leaving: T[] = [];

  get size(): number {
    return this.#arriving.length + this.#leaving.length;
  }

  push(item: T): void {
    this.#arriving.push(item);
  }

  shift(): T | undefined {
    if (this.#leaving.length === 0) [this.#leaving, this.#arriving] = [this.#arriving.reverse(), this.#leaving];
    return this.#leaving.pop();
  }
}
