// What the operating system says of processes: Linux through /proc, macOS through ps.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { codeOf, RegattaError } from '../../domain/errors.ts';

/** Pids are reused, so within one boot a process is known by its start time too. */
export interface ProcessId {
  readonly pid: number;
  readonly started: string;
}

export interface LiveProcess extends ProcessId {
  readonly group: number;
  /** By a signal such as SIGSTOP. */
  readonly isSuspended: boolean;
}

/** A zombie is not live. A failure to look is an error, never an absence. */
interface ProcessTable {
  boot(): Promise<string>;
  find(pids: readonly number[]): Promise<LiveProcess[]>;
  list(): Promise<LiveProcess[]>;
  /** The processes that have this variable in their environment, with its value. */
  marks(variable: string): Promise<{ pid: number; mark: string }[]>;
}

export function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(codeOf(error) ?? '')) return '';
    throw error;
  }
}

function readStat(pid: number): LiveProcess[] {
  const stat = readProc(pid, 'stat');
  // The name, in brackets, can hold anything. Fields 3, 5 and 22 are the state, the group and the start time.
  const { 0: state, 2: group, 19: started } = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (started === undefined || state === 'Z' || state === 'X') return [];
  return [{ pid, started, group: Number(group), isSuspended: state === 'T' }];
}

export const listLinuxPids = (): number[] => readdirSync('/proc').map(Number).filter(Number.isInteger);

const PROCESSES_PER_TURN = 64;

async function readEach<T>(pids: readonly number[], read: (pid: number) => T[]): Promise<T[]> {
  const found: T[] = [];
  for (let from = 0; from < pids.length; from += PROCESSES_PER_TURN) {
    if (from > 0) await nextTurn();
    found.push(...pids.slice(from, from + PROCESSES_PER_TURN).flatMap(read));
  }
  return found;
}

function markIn(pid: number, entries: readonly string[], variable: string) {
  const entry = entries.find((other) => other.startsWith(`${variable}=`));
  return entry ? [{ pid, mark: entry.slice(variable.length + 1) }] : [];
}

const linux: ProcessTable = {
  boot: async () => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim(),
  find: (pids) => readEach(pids, readStat),
  list: () => readEach(listLinuxPids(), readStat),
  marks: (variable) => readEach(listLinuxPids(), (pid) => markIn(pid, readProc(pid, 'environ').split('\0'), variable)),
};

export async function outputOf(program: string, ...args: string[]): Promise<string> {
  const env = { PATH: `/usr/bin:/bin:/usr/sbin:/sbin:${process.env.PATH}`, LC_ALL: 'C', TZ: 'UTC' };
  return (await promisify(execFile)(program, args, { env, maxBuffer: Number.POSITIVE_INFINITY })).stdout;
}

async function ps(...options: string[]): Promise<(LiveProcess & { rest: string })[]> {
  const lines = await outputOf('ps', '-A', ...options, '-o', 'pid=,pgid=,state=,lstart=,command=');
  return [...lines.matchAll(/^ *(\d+) +(\d+) +([^Z ])\S* +(.{24})(.*)$/gm)].map(
    ([, pid, group, state, started = '', rest = '']) => ({
      pid: Number(pid),
      group: Number(group),
      started,
      isSuspended: state === 'T',
      rest,
    }),
  );
}

const macOS: ProcessTable = {
  boot: async () => (await outputOf('sysctl', '-n', 'kern.bootsessionuuid')).trim(),
  async find(pids) {
    const wanted = new Set(pids);
    return pids.length === 0 ? [] : (await ps()).filter(({ pid }) => wanted.has(pid));
  },
  list: () => ps(),
  marks: async (variable) => (await ps('-Eww')).flatMap(({ pid, rest }) => markIn(pid, rest.split(' '), variable)),
};

export function checkPlatform(): void {
  if (process.platform === 'linux' || process.platform === 'darwin') return;
  throw new RegattaError(
    'Invalid',
    'Games run as processes only on Linux and macOS. On Windows, run Regatta inside WSL, or use --runtime simulated.',
  );
}

export const processTable = process.platform === 'linux' ? linux : macOS;

export async function identify(pid: number): Promise<ProcessId | undefined> {
  const [found] = await processTable.find([pid]);
  return found && { pid, started: found.started };
}

/** Those of the given processes that still run, each with what is known of it. */
export async function livingAmong(ids: readonly ProcessId[]): Promise<Map<ProcessId, LiveProcess>> {
  const byPid = new Map((await processTable.find(ids.map(({ pid }) => pid))).map((found) => [found.pid, found]));
  return new Map(
    ids.flatMap((id) => {
      const found = byPid.get(id.pid);
      return found?.started === id.started ? [[id, found]] : [];
    }),
  );
}

/** A negative pid names a group. Says whether it was there: one that has just gone needs no signal. */
export function signalProcess(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    // macOS answers EPERM for a group of zombies.
    if (codeOf(error) === 'ESRCH' || (codeOf(error) === 'EPERM' && process.platform === 'darwin')) return false;
    throw error;
  }
}
