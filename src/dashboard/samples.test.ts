import { expect, test } from 'vitest';
import { toReading, toSample } from './samples.ts';

const totals = ({ started = 1, allocated = 0, busy = 0, buckets = [0, 0, 0] }) =>
  toReading(
    [
      `process_start_time_seconds ${started}`,
      `regatta_allocations_total{outcome="allocated"} ${allocated}`,
      `regatta_allocations_total{outcome="unallocated"} ${busy}`,
      'regatta_allocation_refusals_total{reason="no_match"} 0',
      `regatta_allocation_refusals_total{reason="all_busy"} ${busy}`,
      ...['0.01', '0.02', '+Inf'].map(
        (le, at) => `regatta_allocation_duration_seconds_bucket{le="${le}"} ${buckets[at]}`,
      ),
    ].join('\n'),
  );

const byController = (all: object) => new Map(Object.entries(all).map(([name, each]) => [name, totals(each)]));

test.each([
  {
    rule: 'a quiet interval has no latency and no reasons',
    earlier: { a: { allocated: 5, buckets: [5, 5, 5] } },
    later: { a: { allocated: 5, buckets: [5, 5, 5] } },
    sample: { allocated: 0, refusals: [], latency: undefined },
  },
  {
    rule: 'controllers add up',
    earlier: { a: { allocated: 5, busy: 1 }, b: {} },
    later: { a: { allocated: 7, busy: 2 }, b: { allocated: 1, busy: 3 } },
    sample: { allocated: 3, refusals: [['all_busy', 4]] },
  },
  {
    rule: 'a restarted controller counts from zero',
    earlier: { a: { allocated: 500 } },
    later: { a: { started: 2, allocated: 3 } },
    sample: { allocated: 3 },
  },
  {
    rule: "a new controller's past is not a spike",
    earlier: {},
    later: { a: { allocated: 500 } },
    sample: { allocated: 0 },
  },
  {
    rule: 'a controller that started meanwhile counts from zero',
    earlier: {},
    later: { a: { started: 6, allocated: 3 } },
    sample: { allocated: 3 },
  },
  {
    rule: 'quantiles are of this interval alone',
    earlier: { a: { buckets: [900, 900, 900] } },
    later: { a: { buckets: [900, 1000, 1000] } },
    sample: { latency: { p50Ms: expect.closeTo(15), p99Ms: expect.closeTo(19.9) } },
  },
  {
    rule: 'what is beyond the last bound is shown as that bound',
    earlier: { a: {} },
    later: { a: { buckets: [0, 0, 4] } },
    sample: { latency: { p50Ms: 20, p99Ms: 20 } },
  },
])('$rule', ({ earlier, later, sample }) =>
  expect(toSample(byController(earlier), byController(later), 5000)).toMatchObject(sample),
);
