import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { RegattaError } from '../../../domain/errors.ts';
import { type Program, resolveProgram } from '../../../domain/process/environment.ts';
import { type Clock, sleep } from '../../../ports/clock.ts';
import { codeOf } from '../errno.ts';
import { signalProcess } from '../process-table.ts';

const GROUP_POLL_MS = 25;

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

const WHY_NOT: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist, or the interpreter that it names does not. Correct `command` or `workingDir`',
  ENOTDIR: 'a folder in its path is a file. Correct `command`',
  EACCES: "it is not a file that the game's user may run. Check its mode (chmod +x) and that of each folder above it",
  ENOEXEC: 'it is not a program for this machine. Check its build target',
  ELOOP: 'its path is a loop of symbolic links. Correct `command`',
  ENAMETOOLONG: 'its path is too long. Correct `command`',
  E2BIG: 'its arguments and variables are larger than the system allows. Pass less, or pass a file',
  EPERM: 'Regatta may not change to the user asked for. Run it as root, or remove runAsUser',
  ERR_INVALID_ARG_VALUE: 'an argument or a variable holds a NUL byte. Encode binary values as text',
};

/** Never quotes the error, whose message can hold a variable's secret value. */
async function toStartError(program: Program, error: unknown): Promise<RegattaError> {
  const code = codeOf(error) ?? 'an unknown error';
  const isInFolder = await stat(program.workingDir).then(
    (found) => found.isDirectory(),
    () => false,
  );
  const why = isInFolder ? WHY_NOT[code] : 'there is no such folder. Correct `workingDir`';
  const what = `Cannot run ${JSON.stringify(program.argv[0])} in ${program.workingDir} for container ${program.container}`;
  // Anything else, such as too little memory, may pass.
  return new RegattaError(why ? 'Invalid' : 'InternalError', `${what}: ${why ?? code}.`);
}

function hasMembers(group: number): boolean {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
}

/** The game or one of its companions: a process that leads a group of its own, which ends with it. */
export class Child {
  readonly pid: number;
  readonly exited: Promise<Exit>;
  readonly #clock: Clock;
  #hasExited = false;
  #isStopping = false;

  /** Rejects with `Invalid` if the program can never start. */
  static async start(
    program: Program,
    fixed: ReadonlyMap<string, string>,
    output: number,
    clock: Clock,
  ): Promise<Child> {
    const { argv, env } = resolveProgram(program, fixed);
    const [file = '', ...args] = argv;
    try {
      const { workingDir: cwd, user } = program;
      const started = spawn(file, args, { detached: true, cwd, env, ...user, stdio: ['ignore', output, output] });
      if (started.pid === undefined) throw (await once(started, 'error'))[0];
      return new Child(started, started.pid, clock);
    } catch (error) {
      throw await toStartError(program, error);
    }
  }

  private constructor(started: ChildProcess, pid: number, clock: Clock) {
    this.pid = pid;
    this.#clock = clock;
    this.exited = new Promise((resolve) =>
      started.once('exit', (code, signal) => {
        this.#hasExited = true;
        // Now or never: once the group is empty, its number may go to a stranger.
        if (!this.#isStopping) signalProcess(-pid, 'SIGKILL');
        resolve({ code, signal });
      }),
    );
  }

  /** The whole group gets the grace period, since the game may be the child of a script that SIGTERM ends at once. */
  async stop(graceMs: number): Promise<void> {
    if (this.#hasExited) return;
    this.#isStopping = true;
    signalProcess(-this.pid, 'SIGTERM');
    const deadlineMs = this.#clock.monotonicMs() + graceMs;
    while (hasMembers(this.pid)) {
      if (this.#clock.monotonicMs() >= deadlineMs) {
        signalProcess(-this.pid, 'SIGKILL');
        break;
      }
      await sleep(this.#clock, GROUP_POLL_MS);
    }
    await this.exited;
  }
}
