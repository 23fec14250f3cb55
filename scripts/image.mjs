// Lays out the image's whole file system in a folder: this Node.js, its libraries, and the built programs.
// The Dockerfile and the Kubernetes tests both use it. Linux only. Usage: node scripts/image.mjs FOLDER
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const [root] = process.argv.slice(2);
if (!root) throw new Error('Name a folder that does not exist yet: node scripts/image.mjs FOLDER');
mkdirSync(root);

const copy = (from, to) => cpSync(from, join(root, to), { recursive: true, dereference: true });

copy(process.execPath, 'usr/local/bin/node');
for (const [library] of execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).matchAll(/\/\S+(?= \(0x)/g)) {
  copy(library, library);
}
copy('dist', 'app/dist');
copy('LICENSE', 'app/LICENSE');
writeFileSync(join(root, 'app/package.json'), '{ "type": "module" }\n');
