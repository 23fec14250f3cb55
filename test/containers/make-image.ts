// Runs once, before the tests that need an engine.
import { execFileSync, spawn } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Engine } from '../../src/adapters/containers/engine.ts';
import { createImage } from '../../src/adapters/containers/images.ts';

const { DOCKER_HOST } = process.env;
if (!DOCKER_HOST)
  throw new Error('Run these tests beside an engine of their own: .ci/with-engine npm run test:containers');

export const SOCKET = DOCKER_HOST.replace('unix://', '');
export const engine = new Engine(SOCKET);

/** Node.js, BusyBox and the puppet. Its entrypoint is the puppet, whose default arguments name port 7654. */
export const IMAGE = 'localhost/puppet:1';

/** It is linked statically, so an image needs nothing else. */
export function addBusyBox(root: string): void {
  mkdirSync(join(root, 'bin'), { recursive: true });
  cpSync('/bin/busybox', join(root, 'bin/busybox'));
  const names = execFileSync('/bin/busybox', ['--list'], { encoding: 'utf8' }).trim().split('\n');
  for (const name of names) if (name !== 'busybox') symlinkSync('busybox', join(root, 'bin', name));
}

export async function setup(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'regatta-image-'));
  const root = join(folder, 'root');
  try {
    execFileSync(process.execPath, ['scripts/image.mjs', root]);
    addBusyBox(root);
    cpSync('test/support/puppet-game.mjs', join(root, 'puppet.mjs'));
    const changes = [
      'ENV PATH=/usr/local/bin:/bin',
      'ENTRYPOINT ["node", "/puppet.mjs"]',
      'CMD ["7654"]',
      'ENV PUPPET_HOST=0.0.0.0',
    ];
    const body = spawn('tar', ['-c', '-C', root, '.']).stdout;
    await createImage(engine, { query: { fromSrc: '-', repo: IMAGE, changes }, body });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
