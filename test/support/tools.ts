import { spawnSync } from 'node:child_process';

/** Whether a program is on the PATH. With REGATTA_TEST_ALL_TOOLS set, a missing one is a failure, not a skip. */
export function hasTool(name: string): boolean {
  const isPresent = !spawnSync(name, ['--help'], { stdio: 'ignore' }).error;
  if (!isPresent && process.env.REGATTA_TEST_ALL_TOOLS) throw new Error(`${name} is not on the PATH`);
  return isPresent;
}
