import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: 'open', win32: 'explorer' };

/**
 * Every user of the machine can read a browser's arguments. So it is given a file that only this user can read, and
 * that file leads to the link. Returns a function that removes the file.
 */
export function openInBrowser(link: string, onFailure: () => void): () => void {
  const folder = mkdtempSync(join(tmpdir(), 'regatta-dashboard-'));
  const file = join(folder, 'open.html');
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${link}">`, { mode: 0o600 });
  spawn(OPENERS[process.platform] ?? 'xdg-open', [file], { stdio: 'ignore', detached: true })
    .on('error', onFailure)
    // Explorer ends with 1 whatever happened.
    .on('exit', (code) => code && process.platform !== 'win32' && onFailure())
    .unref();
  return () => rmSync(folder, { recursive: true, force: true });
}
