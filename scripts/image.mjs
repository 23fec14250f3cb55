// Lays out the image's whole file system in a folder: this Node.js, its libraries, and the built programs. Linux only.
// Usage: node scripts/image.mjs FOLDER [--notices]    The notices, for an image that others get, need Debian or Ubuntu.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { layOutNode } from '../dist/node-files.js';
import { ownNode, systemPackages, writeNotices } from './notices.mjs';

const { positionals, values } = parseArgs({ allowPositionals: true, options: { notices: { type: 'boolean' } } });
const [root] = positionals;
if (!root) throw new Error('Name a folder that does not exist yet: node scripts/image.mjs FOLDER');
mkdirSync(root);

const copy = (from, to) => cpSync(from, join(root, to), { recursive: true, dereference: true });
const libraries = await layOutNode(root);
copy('dist', 'app/dist');
copy('LICENSE', 'app/LICENSE');
writeFileSync(join(root, 'app/package.json'), '{ "type": "module" }\n');
if (values.notices) writeNotices(join(root, 'app'), [ownNode(), ...systemPackages(libraries)], 'dist');
