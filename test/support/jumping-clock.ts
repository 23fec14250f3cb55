// libfaketime moves the wall clock of a whole process, OpenSSL's included, and leaves the monotonic one alone.
import { execFileSync } from 'node:child_process';
import { chmodSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Regatta } from './regatta.ts';

/** Gives the environment for `regatta up`, whose sidecars then have the same clock, and the way to set it. */
export function jumpingClock(regatta: Regatta) {
  const offsetFile = join(regatta.folder, 'offset');
  const setOffset = (days: number) => renameSync(regatta.file(`${days < 0 ? '' : '+'}${days}d`), offsetFile);
  setOffset(0);
  const faked = {
    LD_PRELOAD: execFileSync('faketime', ['-m', 'now', 'printenv', 'LD_PRELOAD'], { encoding: 'utf8' }).trim(),
    FAKETIME_TIMESTAMP_FILE: offsetFile,
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
  };
  // A sidecar inherits no environment, so it is started through a script that sets one.
  const settings = Object.entries(faked).map(([name, value]) => `${name}='${value}'`);
  const node = regatta.file(`#!/bin/sh\n${settings.join(' ')} exec '${process.execPath}' "$@"\n`, 'node');
  chmodSync(node, 0o755);
  const hook = regatta.file(`process.execPath = ${JSON.stringify(node)};`, 'hook.cjs');
  return { env: { ...faked, NODE_OPTIONS: `--require ${JSON.stringify(hook)}` }, setOffset };
}
