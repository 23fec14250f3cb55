// The only file that loads prom-client. It is loaded by the first scrape, so a process that nobody scrapes saves the memory.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Catalog, Family } from './catalog.ts';
import { Histogram, LATENCIES } from './histogram.ts';
import { type Series, textOf } from './text-format.ts';

/** Thousands of Fleets make a long page, and allocations must not wait for all of it. */
const CHARACTERS_PER_TURN = 128 * 1024;
const TICK_MS = 100;
/** The first kind costs time for each open socket. The second is reset by each scrape, so two scrapers would halve it. */
const UNWANTED = /^nodejs_(active|eventloop)_/;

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

async function* partsOf(readings: Map<Family, Series[]>, ending: string): AsyncIterable<string> {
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
  yield part + ending;
}

function observeProcess(catalog: Catalog): void {
  const delays = new Histogram(LATENCIES);
  let tickedMs = performance.now();
  setInterval(() => {
    const nowMs = performance.now();
    delays.observe(Math.max(0, nowMs - tickedMs - TICK_MS) / 1000);
    tickedMs = nowMs;
  }, TICK_MS).unref();
  catalog.histogram('regatta_event_loop_delay_seconds', 'How late a timer runs.', (give) => give(delays));
  catalog.gauge('regatta_memory_bytes', 'Memory of this process.', (give) => {
    const { rss, heapUsed, external } = process.memoryUsage();
    give(rss, { type: 'resident' });
    give(heapUsed, { type: 'heap' });
    give(external, { type: 'external' });
  });
}

export interface Page {
  readonly contentType: string;
  /** Made at the pace of their reader. */
  readonly parts: AsyncIterable<string>;
}

export function expose(catalog: Catalog): () => Promise<Page> {
  observeProcess(catalog);
  const standard = new Registry();
  collectDefaultMetrics({ register: standard, eventLoopMonitoringPrecision: 60_000 });
  for (const { name } of standard.getMetricsAsArray()) if (UNWANTED.test(name)) standard.removeSingleMetric(name);
  return async () => ({
    contentType: standard.contentType,
    parts: partsOf(await readAll(catalog), await standard.metrics()),
  });
}
