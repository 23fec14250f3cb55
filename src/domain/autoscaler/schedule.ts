import { Cron } from 'croner';
import { parseDurationMs } from '../helpers/duration.ts';
import type { Schedule } from './schema.ts';

/** So that the servers are Ready when the period begins. */
const OPENS_EARLY_MS = 90_000;

export function isScheduleActive({ between, activePeriod }: Schedule, nowMs: number): boolean {
  if (between?.start && nowMs < Date.parse(between.start)) return false;
  if (between?.end && nowMs > Date.parse(between.end)) return false;
  const durationMs = parseDurationMs(activePeriod?.duration ?? '');
  if (!activePeriod?.startCron || durationMs === undefined) return true;
  const timezone = activePeriod.timezone || 'UTC';
  const cron = new Cron(activePeriod.startCron, { timezone, mode: '5-part', sloppyRanges: true });
  const start = cron.nextRun(new Date(Math.max(0, nowMs - durationMs)));
  return start !== null && start.getTime() - OPENS_EARLY_MS < nowMs;
}
