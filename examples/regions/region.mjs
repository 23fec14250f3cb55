// One region: a `regatta up` on free ports, which is removed with its games when this process exits.
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const cwd = fileURLToPath(new URL('../..', import.meta.url));
const REGATTA = 'dist/regatta.js';

process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));

async function untilReady(run) {
  for (let tries = 0; run('get gameservers').match(/\bReady\b/g)?.length !== 2; tries++) {
    if (tries === 150) throw new Error(`the games did not start:\n${run('describe fleet duel')}`);
    await sleep(200);
  }
}

export async function startRegion(gamePorts) {
  const dataDir = mkdtempSync(join(tmpdir(), 'regatta-region-'));
  const argsOf = (command) => [REGATTA, ...command.split(' '), '--data-dir', dataDir];
  /** Runs a `regatta` command against this region, and gives its output. */
  const run = (command, input = '') =>
    execFileSync(process.execPath, argsOf(command), { cwd, input, encoding: 'utf8', stdio: 'pipe' });

  const ports = `--api-port 0 --allocator-port 0 --ping-port 0 --port-range ${gamePorts}`;
  const up = spawn(process.execPath, argsOf(`up -f examples/regions/fleet.yaml --log-level error ${ports}`), {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.on('exit', () => {
    try {
      run('down --force');
    } finally {
      up.kill();
      rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 });
    }
  });

  let output = '';
  for await (const line of createInterface(up.stdout)) {
    output += `${line}\n`;
    const [, url, ping] = /Allocator: +(\S+).*Ping: +(\S+)/s.exec(output) ?? [];
    if (!ping) continue;
    up.stdout.resume();
    await untilReady(run);
    return { url, ping, ca: readFileSync(join(dataDir, 'tls/ca.crt')), run };
  }
  throw new Error('regatta up did not start');
}
