import type { GameServer } from '../domain/gameserver/schema.ts';
import { addTo, obtain, removeFrom } from '../domain/helpers/maps.ts';
import type { Axis, Window } from './conditions.ts';

interface Grid<T> {
  readonly read: Axis['read'];
  readonly cellWidth: number;
  readonly cells: Map<number, Set<T>>;
}

/** Items by window. Each goes in a grid whose cells are at least as wide as it is, and so into one cell or two. */
export class Windows<T> {
  readonly #grids = new Map<string, Grid<T>>();

  /** Returns how to remove it. */
  add({ name, read }: Axis, { min, max }: Window, item: T): () => void {
    const cellWidth = 2 ** Math.ceil(Math.log2(Math.max(1, max - min + 1)));
    const key = `${cellWidth} ${name}`;
    const { cells } = obtain(this.#grids, key, () => ({ read, cellWidth, cells: new Map() }));
    const ends = [min, max].map((end) => Math.floor(end / cellWidth));
    for (const cell of ends) addTo(cells, cell, item);
    return () => {
      for (const cell of ends) removeFrom(cells, cell, item);
      if (cells.size === 0) this.#grids.delete(key);
    };
  }

  /** Visits the items whose window the server is in, and some whose window is near. */
  forEachOf(server: GameServer, visit: (item: T) => void): void {
    for (const { read, cellWidth, cells } of this.#grids.values()) {
      for (const item of cells.get(Math.floor(Number(read(server)) / cellWidth)) ?? []) visit(item);
    }
  }
}
