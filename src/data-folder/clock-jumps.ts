// Idempotency keys expire by the wall clock. A process notices when that jumps, but its successor must be told.
import { KEY_LIFETIME_MS } from '../domain/allocation/receipts.ts';
import { type Clock, sleep } from '../ports/clock.ts';
import type { Log } from '../ports/log.ts';
import type { DataFolder } from './folder.ts';

const FILE = 'clock-offset';
const READ_EVERY_MS = 60_000;
const DRIFT_MS = 1000;

/** The wall clock less the machine's monotonic one, which all processes share. It changes when the wall clock jumps. */
const readOffsetMs = (clock: Clock): number => clock.nowMs() - Number(process.hrtime.bigint() / 1_000_000n);

/** Gives how far the clock has jumped forward since the oldest key that may still be live, and keeps that known. */
export async function followClockJumps(setup: { folder: DataFolder; clock: Clock; log: Log }, signal: AbortSignal) {
  const { folder, clock, log } = setup;
  let savedMs = Number.parseInt((await folder.read(FILE)) ?? '', 10);
  const firstMs = Number.isNaN(savedMs) ? readOffsetMs(clock) : savedMs;
  let recentMs: number[] = Array(KEY_LIFETIME_MS / READ_EVERY_MS + 1).fill(firstMs);

  async function save(): Promise<void> {
    recentMs = [...recentMs.slice(1), readOffsetMs(clock)];
    const lowestMs = Math.min(...recentMs);
    if (Math.abs(lowestMs - savedMs) <= DRIFT_MS) return;
    try {
      await folder.write(FILE, `${lowestMs}\n`);
      savedMs = lowestMs;
    } catch (err) {
      log.warn({ err }, 'Cannot record the offset of the clock');
    }
  }
  async function keepSaving(): Promise<void> {
    for (await sleep(clock, READ_EVERY_MS, signal); !signal.aborted; await sleep(clock, READ_EVERY_MS, signal)) {
      await save();
    }
  }

  await save();
  void keepSaving();
  return Math.max(0, readOffsetMs(clock) - firstMs);
}
