// A call's options, as the annotations that carry them.
import { entryOf } from '../domain/helpers/maps.ts';
import * as names from '../domain/objects/well-known.ts';
import type { AllocationRequest, MatchOptions } from './messages.ts';

export function checkMs(name: string, value: number, min: number, max: number): void {
  if (!(value >= min && value <= max)) throw new RangeError(`${name} must be from ${min} to ${max}, not ${value}`);
}

const DURATIONS = {
  maxLatencyMs: names.MAX_LATENCY_ANNOTATION,
  noShowMs: names.NO_SHOW_ANNOTATION,
  idleMs: names.IDLE_ANNOTATION,
  maxDurationMs: names.MAX_DURATION_ANNOTATION,
} as const;

function toDuration(option: string, valueMs: number): string {
  if (valueMs === Infinity && option !== 'maxLatencyMs') return 'never';
  checkMs(option, valueMs, 1, Number.MAX_SAFE_INTEGER);
  return `${Math.ceil(valueMs)}ms`;
}

/** A region that some player could not reach is left out, which puts it last, or rules it out under a limit. */
function toLatencies(players: readonly Record<string, number>[]): string {
  const regions = Object.keys(players[0] ?? {}).map((region) => ({
    region,
    pings: players.map((player) => entryOf(player, region)),
  }));
  const reachable = regions.filter(({ pings }) => !pings.includes(undefined));
  return JSON.stringify(Object.fromEntries(reachable.map(({ region, pings }) => [region, pings])));
}

export function withAnnotations(request: AllocationRequest, added: Record<string, string>): AllocationRequest {
  const annotations = { ...request.metadata?.annotations, ...added };
  return { ...request, metadata: { ...request.metadata, annotations } };
}

export function withMatchOptions(request: AllocationRequest, options: MatchOptions): AllocationRequest {
  const annotations: Record<string, string> = {};
  for (const [option, annotation] of Object.entries(DURATIONS)) {
    const valueMs = options[option as keyof typeof DURATIONS];
    if (valueMs !== undefined) annotations[annotation] = toDuration(option, valueMs);
  }
  if (!options.pings) return withAnnotations(request, annotations);
  annotations[names.LATENCIES_ANNOTATION] = toLatencies(options.pings);
  return withAnnotations(
    { ...request, multiClusterSetting: request.multiClusterSetting ?? { enabled: true } },
    annotations,
  );
}
