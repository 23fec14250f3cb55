// The only file that loads prom-client. It is loaded by the first scrape, so a process that nobody scrapes saves the memory.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { collectDefaultMetrics, type Metric, Registry } from 'prom-client';
import type { Catalog, Family, Labels } from './catalog.ts';
import { Histogram, LATENCIES } from './histogram.ts';

/** A line, as prom-client's registry takes it from a metric. */
interface Sample {
  readonly metricName?: string;
  readonly sharedLabels?: Labels;
  readonly labels?: Labels;
  readonly value: number;
}

/** Thousands of Fleets make a long page, and allocations must not wait for all of it. */
const SAMPLES_PER_TURN = 1000;
const TICK_MS = 100;
/** The first kind costs time for each open socket. The second is reset by each scrape, so two scrapers would halve it. */
const UNWANTED = /^nodejs_(active|eventloop)_/;

function samplesOf(family: Family): Sample[] {
  const samples: Sample[] = [];
  if (family.type !== 'histogram') {
    family.read((value, labels) => samples.push({ labels, value }));
    return samples;
  }
  const [bucket, total, count] = ['bucket', 'sum', 'count'].map((ending) => `${family.name}_${ending}`);
  let limits: Labels[] | undefined;
  family.read(({ bounds, counts, sum }, sharedLabels) => {
    limits ??= [...bounds, '+Inf'].map((bound) => ({ le: `${bound}` }));
    let value = 0;
    for (const [index, labels] of limits.entries()) {
      value += counts[index] ?? 0;
      samples.push({ metricName: bucket, sharedLabels, labels, value });
    }
    samples.push({ metricName: total, sharedLabels, value: sum }, { metricName: count, sharedLabels, value });
  });
  return samples;
}

async function format(family: Family): Promise<string> {
  const samples = samplesOf(family);
  let text = '';
  for (let start = 0; start < samples.length; start += SAMPLES_PER_TURN) {
    const values = samples.slice(start, start + SAMPLES_PER_TURN);
    const registry = new Registry();
    // A registry asks no more of a metric than this, though its type names prom-client's own classes.
    registry.registerMetric({ name: family.name, get: () => ({ ...family, values }) } as unknown as Metric);
    const part = await registry.metrics();
    text += start === 0 ? part : part.replace(/^(#.*\n)+/, '');
    await nextTurn();
  }
  return text;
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
  readonly text: string;
}

export function expose(catalog: Catalog): () => Promise<Page> {
  observeProcess(catalog);
  const standard = new Registry();
  collectDefaultMetrics({ register: standard, eventLoopMonitoringPrecision: 60_000 });
  for (const { name } of standard.getMetricsAsArray()) if (UNWANTED.test(name)) standard.removeSingleMetric(name);
  return async () => {
    let text = '';
    for (const family of catalog.families()) text += await format(family);
    return { contentType: standard.contentType, text: text + (await standard.metrics()) };
  };
}
