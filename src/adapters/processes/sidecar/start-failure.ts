// Why a program could not be run, in words for whoever wrote the manifest.
import { open, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { codeOf, RegattaError } from '../../../domain/errors.ts';

export interface Attempt {
  readonly container: string;
  readonly file: string;
  readonly workingDir: string;
  readonly searchPath: string;
}

const WRONG_TARGET = `it is not built for this machine (${process.platform} on ${process.arch}). Check its build target`;

const WHY_NOT: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist, or the interpreter that it names does not. Correct `command` or `workingDir`',
  ENOTDIR: 'a folder in its path is a file. Correct `command`',
  EACCES: "it is not a file that the game's user may run. Check its mode (chmod +x) and that of each folder above it",
  ENOEXEC: WRONG_TARGET,
  ELOOP: 'its path is a loop of symbolic links. Correct `command`',
  ENAMETOOLONG: 'its path is too long. Correct `command`',
  E2BIG: 'its arguments and variables are larger than the system allows. Pass less, or pass a file',
  EPERM: 'Regatta may not change to the user asked for. Run it as root, or remove runAsUser',
  ERR_INVALID_ARG_VALUE: 'an argument or a variable holds a NUL byte. Encode binary values as text',
};

const describe = ({ file, workingDir, container }: Attempt, why: string): string =>
  `Cannot run ${JSON.stringify(file)} in ${workingDir} for container ${container}: ${why}.`;

/** `Invalid` if it can never start. Never quotes the error, whose message can hold a variable's secret value. */
export async function toStartError(attempt: Attempt, error: unknown): Promise<RegattaError> {
  const code = codeOf(error) ?? 'an unknown error';
  const folder = await stat(attempt.workingDir).catch(() => undefined);
  const why = folder?.isDirectory() ? WHY_NOT[code] : 'there is no such folder. Correct `workingDir`';
  // Anything else, such as too little memory, may pass.
  return new RegattaError(why ? 'Invalid' : 'InternalError', describe(attempt, why ?? code));
}

/** An ELF header's first 20 bytes end with the processor. */
async function readHeader(path: string): Promise<Buffer> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(20), 0, 20, 0).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

const targetOf = (header: Buffer): string => header.toString('hex', 0, 4) + header.toString('hex', 18, 20);

/**
 * Linux does not report a program that was built for another system: the C library hands it to the shell, which gives
 * up with one of these codes. It is not refused beforehand, because the machine may have an emulator for it.
 */
export async function findWrongTarget(attempt: Attempt, exitCode: number | null): Promise<string | undefined> {
  if (process.platform !== 'linux' || ![2, 126, 127].includes(exitCode ?? 0)) return;
  const { file, workingDir, searchPath } = attempt;
  for (const folder of file.includes('/') ? [''] : searchPath.split(':')) {
    const header = await readHeader(resolve(workingDir, folder, file)).catch(() => undefined);
    if (!header) continue;
    const isForeign = header.includes(0) && targetOf(header) !== targetOf(await readHeader('/proc/self/exe'));
    return isForeign ? describe(attempt, WRONG_TARGET) : undefined;
  }
}
