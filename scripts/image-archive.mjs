// Writes the image as an archive for k3s, kind or `docker load`, with no container engine. It holds this Node.js.
// Usage: npm run image -- FILE [NAME:TAG]
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const [file, name = `localhost/regatta:${version}`] = process.argv.slice(2);
if (!file) throw new Error('Name the archive to write: npm run image -- FILE [NAME:TAG]');

const scratch = mkdtempSync(join(tmpdir(), 'regatta-image-'));
const tar = (...args) => execFileSync('tar', ['--owner=0', '--group=0', '--mode=a+rX', ...args], { cwd: scratch });
const writeJson = (path, value) => writeFileSync(join(scratch, path), JSON.stringify(value));
try {
  execFileSync(process.execPath, ['scripts/image.mjs', join(scratch, 'root'), '--notices']);
  tar('-cf', 'layer.tar', '-C', 'root', '.');
  const digest = createHash('sha256').update(readFileSync(join(scratch, 'layer.tar')));
  writeJson('config.json', {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
    config: { User: '1000:1000', Entrypoint: ['/usr/local/bin/node'], Env: ['PATH=/usr/local/bin'] },
  });
  writeJson('manifest.json', [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }]);
  tar('-cf', resolve(file), 'manifest.json', 'config.json', 'layer.tar');
  console.log(`Wrote ${name}, with Node.js ${process.versions.node}, to ${file}`);
} finally {
  rmSync(scratch, { recursive: true });
}
