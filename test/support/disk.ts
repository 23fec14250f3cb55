// A real file system that a test can fill, stall and make read-only. It takes root on Linux.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import type { Regatta } from './regatta.ts';
import { hasTool } from './tools.ts';

const MIB = 1024 * 1024;

export const canMount = (): boolean =>
  process.getuid?.() === 0 &&
  ['mkfs.ext4', 'fsfreeze', 'losetup'].every(hasTool) &&
  spawnSync('losetup', ['--find']).status === 0;

/** Mounts it as the data folder. */
export function mountDisk(regatta: Regatta) {
  const { dataDir } = regatta;
  const image = regatta.file('', 'disk.img');
  truncateSync(image, 48 * MIB);
  execFileSync('mkfs.ext4', ['-q', '-m', '0', image]);
  mkdirSync(dataDir);
  execFileSync('mount', ['-o', 'loop', image, dataDir]);
  regatta.beforeRemoval = () => execFileSync('umount', ['--lazy', dataDir]);
  const filler = join(dataDir, 'filler');
  return {
    fill(): void {
      for (const bytes of [MIB, 1024]) {
        try {
          for (;;) appendFileSync(filler, Buffer.alloc(bytes), { flush: true });
        } catch (error) {
          if (error.code !== 'ENOSPC') throw error;
        }
      }
    },
    empty: () => rmSync(filler),
    makeReadOnly: () => execFileSync('mount', ['-o', 'remount,ro', dataDir]),
    /** Gives the way to thaw it. It also thaws after a minute or if the test dies, since no signal ends a frozen writer. */
    async freeze(): Promise<() => Promise<unknown>> {
      const script = 'fsfreeze --freeze "$0" && echo; read -t 60; late=$?; fsfreeze --unfreeze "$0"; exit $late';
      const holder = spawn('bash', ['-c', script, dataDir], { detached: true });
      const ended = once(holder, 'exit');
      await once(holder.stdout, 'data');
      return async () => {
        holder.stdin.on('error', () => {}).end('\n');
        if ((await ended)[0] !== 0) throw new Error('something waited for the frozen disk until it thawed by itself');
      };
    },
  };
}
