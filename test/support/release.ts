// Release 0.1.0, built from the project's history, for the tests of an upgrade.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './regatta.ts';

const COMMIT = '8735537';

const run = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });

/** False in a shallow clone, or an archive. */
export const hasRelease = spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status === 0;

const packagesOf = (root: string) => JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).devDependencies;

/** `root` is the release's checkout, with `dist/` built. Call `remove()` once nothing runs from it. */
export async function buildRelease() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'regatta-release-')));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  // It finds today's packages two folders up, and one folder up those that have been dropped since.
  const [dropped, root] = [join(folder, 'dropped'), join(folder, 'dropped/release')];
  try {
    mkdirSync(root, { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
    await run(ROOT, 'git', 'archive', '--output', join(folder, 'release.tar'), COMMIT);
    await run(root, 'tar', '-xf', join(folder, 'release.tar'));
    const locked = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8')).packages;
    const missing = Object.keys(packagesOf(root))
      .filter((name) => !existsSync(join(ROOT, 'node_modules', name)))
      .map((name) => `${name}@${locked[`node_modules/${name}`].version}`);
    if (missing.length > 0) {
      await run(
        dropped,
        'npm',
        'install',
        '--prefix',
        '.',
        '--prefer-offline',
        '--ignore-scripts',
        '--no-audit',
        ...missing,
      );
    }
    await run(root, process.execPath, 'scripts/build.mjs');
  } catch (error) {
    remove();
    throw error;
  }
  return { root, program: join(root, 'dist/regatta.js'), remove };
}
