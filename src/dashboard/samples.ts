// Turns controllers' running totals, in Prometheus's text format, into what happened between two readings.
import { increase } from '../domain/helpers/maps.ts';
import type { Sample } from './protocol.ts';

export interface Reading {
  readonly isLeader: boolean;
  readonly startedAt: number | undefined;
  readonly allocated: number;
  readonly refusals: ReadonlyMap<string, number>;
  /** Cumulative, by upper bound. */
  readonly buckets: ReadonlyMap<string, number>;
}

export function toReading(text: string): Reading {
  const alone = (name: string) => new RegExp(`^${name} (\\S+)`, 'm').exec(text)?.[1];
  const byLabel = (name: string, label: string) => {
    const lines = text.matchAll(new RegExp(`^${name}\\{.*?\\b${label}="([^"]*)".*\\} (\\S+)`, 'gm'));
    return new Map(Array.from(lines, ([, key = '', value]) => [key, Number(value)]));
  };
  return {
    isLeader: alone('regatta_leader') === '1',
    startedAt: Number(alone('process_start_time_seconds')) || undefined,
    allocated: byLabel('regatta_allocations_total', 'outcome').get('allocated') ?? 0,
    refusals: byLabel('regatta_allocation_refusals_total', 'reason'),
    buckets: byLabel('regatta_allocation_duration_seconds_bucket', 'le'),
  };
}

/** As Prometheus estimates it: evenly spread within a bucket, and no higher than the last finite bound. */
function quantileMs(buckets: ReadonlyMap<string, number>, rank: number): number {
  let below = { seconds: 0, count: 0 };
  for (const [bound, count] of buckets) {
    if (bound === '+Inf') break;
    const seconds = Number(bound);
    if (count >= rank) {
      return 1000 * (below.seconds + ((seconds - below.seconds) * (rank - below.count)) / (count - below.count));
    }
    below = { seconds, count };
  }
  return 1000 * below.seconds;
}

/** Both maps are by controller. One that ran before `sinceMs` and has no earlier totals counts from its next reading. */
export function toSample(
  earlier: ReadonlyMap<string, Reading>,
  later: ReadonlyMap<string, Reading>,
  sinceMs: number,
): Pick<Sample, 'allocated' | 'refusals' | 'latency'> {
  let allocated = 0;
  const sums = { refusals: new Map<string, number>(), buckets: new Map<string, number>() };
  for (const [name, now] of later) {
    const known = earlier.get(name);
    const isNew = (now.startedAt ?? 0) * 1000 >= sinceMs;
    if (!known && !isNew) continue;
    // After a restart, totals begin again from zero.
    const before = known?.startedAt === now.startedAt ? known : undefined;
    allocated += now.allocated - (before?.allocated ?? 0);
    for (const family of ['refusals', 'buckets'] as const) {
      for (const [key, total] of now[family]) {
        increase(sums[family], key, total - (before?.[family].get(key) ?? 0));
      }
    }
  }
  const answered = sums.buckets.get('+Inf');
  return {
    allocated,
    refusals: [...sums.refusals].filter(([, count]) => count > 0),
    latency: answered
      ? { p50Ms: quantileMs(sums.buckets, answered * 0.5), p99Ms: quantileMs(sums.buckets, answered * 0.99) }
      : undefined,
  };
}
