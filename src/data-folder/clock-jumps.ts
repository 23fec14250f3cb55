// Keys and matches are dated by the wall clock. A process notices when that jumps, but its successor must be told.
import { KEY_LIFETIME_MS } from '../domain/allocation/receipts.ts';
import { type Clock, sleep } from '../ports/clock.ts';
import type { Log } from '../ports/log.ts';
import type { DataFolder } from './folder.ts';

const FILE = 'clock-offset';
const SETTINGS_FILE = 'clock-settings';
const KEPT_SETTINGS = 100;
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

  await save();
  void keepSaving(save, clock, signal);
  return Math.max(0, readOffsetMs(clock) - firstMs);
}

/** One way that the wall clock has been set. Until it is replaced, it has no last date. */
interface Setting {
  readonly offsetMs: number;
  readonly lastDateMs?: number;
}

/** Gives how far the clock has jumped forward since it gave a date. A match can last far longer than a key. */
export async function followClockSettings(setup: { folder: DataFolder; clock: Clock; log: Log }, signal: AbortSignal) {
  const { folder, clock, log } = setup;
  // A damaged file is no reason to refuse a start.
  let settings = await folder
    .read(SETTINGS_FILE)
    .then((text = '[]'): Setting[] => [...JSON.parse(text)])
    .catch(() => []);

  async function save(): Promise<void> {
    const offsetMs = readOffsetMs(clock);
    const last = settings.at(-1);
    if (last && Math.abs(offsetMs - last.offsetMs) <= DRIFT_MS) return;
    const ended = last ? [{ ...last, lastDateMs: clock.nowMs() - offsetMs + last.offsetMs }] : [];
    settings = [...settings.slice(-KEPT_SETTINGS, -1), ...ended, { offsetMs }];
    await folder
      .write(SETTINGS_FILE, JSON.stringify(settings))
      .catch((err) => log.warn({ err }, 'Cannot record a jump of the clock'));
  }

  await save();
  void keepSaving(save, clock, signal);
  return (dateMs: number): number => {
    const possible = settings.filter(({ lastDateMs = Infinity }) => dateMs <= lastDateMs);
    return Math.max(0, ...possible.map(({ offsetMs }) => readOffsetMs(clock) - offsetMs));
  };
}

async function keepSaving(save: () => Promise<void>, clock: Clock, signal: AbortSignal): Promise<void> {
  for (await sleep(clock, READ_EVERY_MS, signal); !signal.aborted; await sleep(clock, READ_EVERY_MS, signal)) {
    await save();
  }
}
