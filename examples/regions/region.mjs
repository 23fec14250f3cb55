// One region: a `regatta up` with the example Fleet, on simulated servers and free ports.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const [REGATTA, FLEET] = ['../../dist/regatta.js', '../fleet.yaml'].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);

export class Region {
  #dataDir = mkdtempSync(join(tmpdir(), 'regatta-region-'));
  #up;
  /** Of the allocator. It stays the same when the region is started again. */
  port = 0;

  constructor() {
    process.on('exit', () => {
      this.#up?.kill('SIGKILL');
      rmSync(this.#dataDir, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  /** The matchmaker's credential. */
  get tls() {
    const read = (name) => readFileSync(join(this.#dataDir, 'tls', name), 'utf8');
    return { ca: read('ca.crt'), cert: read('client.crt'), key: read('client.key') };
  }

  async start() {
    const flags = `--runtime simulated --log-level warn --api-port 0 --allocator-port ${this.port}`.split(' ');
    this.#up = spawn(process.execPath, [REGATTA, 'up', '--data-dir', this.#dataDir, '-f', FLEET, ...flags], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    for await (const line of createInterface(this.#up.stdout)) {
      const [, url] = /Allocator: +(\S+)/.exec(line) ?? [];
      if (!url) continue;
      this.port = Number(new URL(url).port);
      this.#up.stdout.resume();
      return this;
    }
    throw new Error('regatta up did not start');
  }

  async crash() {
    this.#up.kill('SIGKILL');
    await once(this.#up, 'exit');
  }

  /** Runs a `regatta` command against this region. */
  run(args, input = '') {
    return execFileSync(process.execPath, [REGATTA, ...args, '--data-dir', this.#dataDir], { input, encoding: 'utf8' });
  }
}
