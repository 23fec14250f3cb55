import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Catalog, Family } from './catalog.ts';
import { observeProcess } from './process.ts';
import { CONTENT_TYPE, type Series, textOf } from './text-format.ts';

/** Thousands of Fleets make a long page, and allocations must not wait for all of it. */
const CHARACTERS_PER_TURN = 128 * 1024;

async function readAll(catalog: Catalog): Promise<Map<Family, Series[]>> {
  const readings = new Map<Family, Series[]>();
  for (const family of catalog.families()) {
    const series: Series[] = [];
    family.read((value, labels, more) => series.push([value, labels, more]));
    if (series.length === 0) continue;
    readings.set(family, series);
    await nextTurn();
  }
  return readings;
}

async function* partsOf(readings: Map<Family, Series[]>): AsyncIterable<string> {
  let part = '';
  for (const [family, series] of readings) {
    for (const text of textOf(family, series)) {
      part += text;
      if (part.length < CHARACTERS_PER_TURN) continue;
      yield part;
      part = '';
      await nextTurn();
    }
  }
  yield part;
}

export interface Page {
  readonly contentType: string;
  /** Made at the pace of their reader. */
  readonly parts: AsyncIterable<string>;
}

/** For the first scrape: a process that nobody scrapes need not watch itself. */
export function expose(catalog: Catalog): () => Promise<Page> {
  observeProcess(catalog);
  return async () => ({ contentType: CONTENT_TYPE, parts: partsOf(await readAll(catalog)) });
}
