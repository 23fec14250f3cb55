import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/sidecar.ts';
import { example } from './queries.ts';

export const PROGRAM = '/usr/games/teeworlds-server';
export const TEEWORLDS_IMAGE = 'localhost/teeworlds:test';
const DATA = '/usr/share/games/teeworlds/data';

/** The whole file system of an image with this machine's Teeworlds and one map. It lasts until the test ends. */
export function layOutTeeworlds(): string {
  const root = join(scratchFolder(), 'root');
  const libraries = execFileSync('ldd', [PROGRAM], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g);
  for (const file of [PROGRAM, ...libraries, `${DATA}/maps/dm1.map`])
    cpSync(file, join(root, file), { dereference: true });
  // The game knows its data folder by this one.
  mkdirSync(join(root, DATA, 'mapres'));
  return root;
}

/** The example, with that image. */
export function aTeeworldsFleet() {
  const fleet = example('teeworlds');
  Object.assign(fleet.spec.template.spec.template.spec.containers[0], { image: TEEWORLDS_IMAGE });
  return fleet;
}
