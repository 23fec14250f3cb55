// An init container: copies one folder of volumes to another, with `$(VAR)` in each file replaced from its environment.
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expandFile } from '../../domain/inputs/expand-file.ts';

function copy(from: string, to: string): void {
  // A kubelet keeps its own entries under names that begin with two dots.
  for (const name of readdirSync(from).filter((each) => !each.startsWith('..'))) {
    const [source, target] = [join(from, name), join(to, name)];
    const stats = statSync(source);
    if (stats.isDirectory()) {
      mkdirSync(target, { recursive: true });
      copy(source, target);
    } else {
      writeFileSync(target, expandFile(readFileSync(source), process.env));
      chmodSync(target, stats.mode & 0o777);
    }
  }
}

const [from = '', to = ''] = process.argv.slice(2);
copy(from, to);
