import { closeSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { LAUNCH_FD } from '../launch.ts';

const FOLDER = '/proc/self/fdinfo';
const O_CLOEXEC = 0o2000000;

/**
 * On Linux, Node.js passes high descriptors on to its children. So a lock or a file that the script around `regatta up`
 * left open would reach every game, whatever its user. All that Node.js opens itself is marked to close on exec.
 */
export function closeInherited(): void {
  if (process.platform !== 'linux') return;
  for (const fd of readdirSync(FOLDER).map(Number)) {
    // The listing's own descriptor is gone by now.
    if (fd <= LAUNCH_FD || !existsSync(`${FOLDER}/${fd}`)) continue;
    const [, flags] = /^flags:\s*(\d+)/m.exec(readFileSync(`${FOLDER}/${fd}`, 'utf8')) ?? [];
    if (flags && !(Number.parseInt(flags, 8) & O_CLOEXEC)) closeSync(fd);
  }
}
