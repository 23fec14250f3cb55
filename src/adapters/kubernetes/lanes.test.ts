import { expect, test } from 'vitest';
import { Timeline } from '../../../test/simulation/timeline.ts';
import { RegattaError } from '../../domain/errors.ts';
import { sleep } from '../../ports/clock.ts';
import { BACKGROUND_LIMIT, Lanes, LONGEST_YIELD_MS, URGENT_LIMIT, YIELDING_LIMIT } from './lanes.ts';

/** Writes, on simulated time, to a server where each travels for `distanceMs` and then needs a core for `cpuMs`. */
function aServer(model, limits = {}) {
  const clock = new Timeline();
  const lanes = new Lanes(limits, clock);
  const freeAtMs = Array(model.cores ?? 1000).fill(0);
  let seen = { urgent: [], background: [] };
  const inFlight = { urgent: 0, background: 0 };
  async function write(lane) {
    const startMs = clock.monotonicMs();
    const together = ++inFlight[lane];
    const core = freeAtMs.indexOf(Math.min(...freeAtMs));
    freeAtMs[core] = Math.max(freeAtMs[core], startMs) + (model.cpuMs ?? 0);
    await sleep(clock, freeAtMs[core] - startMs + (model.distanceMs ?? 0));
    inFlight[lane]--;
    if (together > model.refusesAbove) throw new RegattaError('TooManyRequests', 'slow down');
    seen[lane].push({ together, tookMs: clock.monotonicMs() - startMs });
  }
  return {
    /** That many callers, each of which writes again as soon as it has its answer. */
    load(lane, callers) {
      const call = () => lanes.run(lane, 'update', () => write(lane)).then(call, call);
      for (let n = 0; n < callers; n++) call();
    },
    async during(durationMs) {
      seen = { urgent: [], background: [] };
      await clock.run(durationMs, () => false);
      const perSecond = (seen.background.length * 1000) / durationMs;
      const most = (lane, what) => Math.max(...seen[lane].map((each) => each[what]));
      return { perSecond, together: most('background', 'together'), urgentMs: most('urgent', 'tookMs') };
    },
  };
}

test('a distant server gets as many background writes as there are, even under allocations', async () => {
  const server = aServer({ distanceMs: 50, cores: 1 });
  server.load('urgent', 15);
  server.load('background', 150);
  await server.during(1000);
  expect(await server.during(1000)).toMatchObject({ together: 150, urgentMs: 50 });
});

test('a server that is short of CPU gets few, and they yield to an allocation', async () => {
  const server = aServer({ cpuMs: 4, cores: 2 });
  server.load('background', 150);
  await server.during(500);
  expect((await server.during(500)).together).toBe(BACKGROUND_LIMIT);
  server.load('urgent', URGENT_LIMIT);
  await server.during(500);
  expect((await server.during(LONGEST_YIELD_MS)).together).toBe(YIELDING_LIMIT);
});

test('a lasting backlog yields to a trickle of allocations only at first', async () => {
  const server = aServer({ cpuMs: 4, cores: 2 });
  server.load('urgent', 1);
  server.load('background', 150);
  expect((await server.during(LONGEST_YIELD_MS - 100)).together).toBeLessThan(5);
  expect((await server.during(1000)).together).toBeGreaterThanOrEqual(BACKGROUND_LIMIT - 1);
});

test('the writes in flight stop growing where they only make each other wait', async () => {
  const server = aServer({ distanceMs: 40, cpuMs: 10, cores: 10 });
  server.load('background', 500);
  await server.during(3000);
  const { perSecond, together } = await server.during(2000);
  expect(perSecond).toBeGreaterThan(950);
  expect(together).toBeLessThan(130);
});

test('a server that becomes slow for good, as with a new webhook, is learnt again', async () => {
  const model = { distanceMs: 10, cores: 1 };
  const server = aServer(model);
  server.load('background', 100);
  await server.during(100);
  model.distanceMs = 200;
  await server.during(10_000);
  expect((await server.during(1000)).together).toBe(BACKGROUND_LIMIT);
  await server.during(25_000);
  expect((await server.during(1000)).together).toBe(100);
});

test('a server that throttles gets fewer', async () => {
  const model = { distanceMs: 50, cores: 1, refusesAbove: 40 };
  const server = aServer(model);
  server.load('background', 400);
  await server.during(2000);
  model.refusesAbove = Infinity;
  expect((await server.during(50)).together).toBeLessThan(100);
});

test.each([
  { limits: { inFlight: 1 }, together: 1, perSecond: 20 },
  { limits: { inFlight: 30 }, together: 30, perSecond: 600 },
  { limits: { perSecond: 100, burst: 200 }, perSecond: 100 },
])("the operator's $limits hold for background writes alone", async ({ limits, ...expected }) => {
  const server = aServer({ distanceMs: 50, cores: 1 }, limits);
  server.load('urgent', 40);
  server.load('background', 150);
  await server.during(3000);
  expect(await server.during(2000)).toMatchObject({ ...expected, urgentMs: 50 });
});
