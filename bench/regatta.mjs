// A throw-away `regatta up` with one Fleet in it.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const PROGRAM = fileURLToPath(new URL('../dist/regatta.js', import.meta.url));
const GAME = fileURLToPath(new URL('../examples/game.mjs', import.meta.url));
const SERVERS = '/apis/agones.dev/v1/namespaces/default/gameservers';
const FLEETS = '/apis/agones.dev/v1/namespaces/default/fleets';
const READY_WITHIN_MS = 300_000;
export const SEATS_PER_SERVER = 16;

const RUN_GAME = { command: [process.execPath, GAME], args: ['$(REGATTA_PORT_DEFAULT)'] };

const aFleet = (replicas, runtime) => ({
  apiVersion: 'agones.dev/v1',
  kind: 'Fleet',
  metadata: { name: 'bench' },
  spec: {
    replicas,
    template: {
      spec: {
        ports: [{ name: 'default', containerPort: 7654 }],
        counters: { players: { capacity: SEATS_PER_SERVER } },
        template: {
          spec: { containers: [{ name: 'game', image: 'localhost/game:1', ...(runtime === 'process' && RUN_GAME) }] },
        },
      },
    },
  },
});

function readUrls(child) {
  return new Promise((resolve, reject) => {
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text) => {
      output += text;
      const [, api, allocator] = /Regatta is ready.*API: +(\S+).*Allocator: +(\S+)\n/s.exec(output) ?? [];
      if (allocator) resolve({ api, allocator });
    });
    child.on('exit', (code) => reject(new Error(`regatta up ended with code ${code}`)));
  });
}

function toInstallation({ pid }, urls, dataDir, runtime) {
  const [ca, cert, key, adminCert, adminKey] = ['ca.crt', 'client.crt', 'client.key', 'admin.crt', 'admin.key'].map(
    (name) => readFileSync(join(dataDir, 'tls', name), 'utf8'),
  );
  async function call(method, path, body) {
    const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
    const sent = request(urls.api + path, { method, headers, ca, cert: adminCert, key: adminKey });
    const [response] = await once(sent.end(JSON.stringify(body)), 'response');
    const answer = await json(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${answer.message}`);
    return answer;
  }
  const proc = (file) => (process.platform === 'linux' ? readFileSync(`/proc/${pid}/${file}`, 'utf8') : undefined);
  let hasFleet = false;

  return {
    target: { url: urls.allocator, tls: { ca, cert, key }, namespace: 'default', fleet: 'bench' },
    /** Resolves with the seconds until the Fleet says that all are Ready. */
    async scaleTo(replicas) {
      const startMs = performance.now();
      await (hasFleet
        ? call('PATCH', `${FLEETS}/bench`, { spec: { replicas } })
        : call('POST', FLEETS, aFleet(replicas, runtime)));
      hasFleet = true;
      while ((await call('GET', `${FLEETS}/bench`)).status?.readyReplicas !== replicas) {
        if (performance.now() - startMs > READY_WITHIN_MS) throw new Error(`${replicas} servers never became Ready`);
        await sleep(25);
      }
      return (performance.now() - startMs) / 1000;
    },
    /** Writes what a sidecar does when its game calls Shutdown(). */
    shutDown: (name) => call('PATCH', `${SERVERS}/${name}`, { status: { state: 'Shutdown' } }),
    databaseMiB: () =>
      ['', '-wal'].reduce((sum, end) => sum + statSync(join(dataDir, `regatta.db${end}`)).size, 0) / 2 ** 20,
    create: (path, object) => call('POST', path, object),
    /** Only Linux tells these two. */
    fileHandles: () => proc('status') && readdirSync(`/proc/${pid}/fd`).length,
    privateMiB: () => proc('status') && /RssAnon:\s+(\d+)/.exec(proc('status'))[1] / 1024,
  };
}

/** Runs `use` on a new installation whose data is under `parentDir`, then removes it. */
export async function withRegatta(parentDir, use, runtime = 'simulated') {
  const folder = mkdtempSync(join(parentDir, 'regatta-bench-'));
  const dataDir = join(folder, 'data');
  const flags = ['--runtime', runtime, '--api-port', '0', '--allocator-port', '0', '--log-level', 'warn'];
  const child = spawn(process.execPath, [PROGRAM, 'up', '--data-dir', dataDir, ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const remove = () => {
    child.kill('SIGKILL');
    if (runtime === 'process') spawnSync(process.execPath, [PROGRAM, 'down', '--force', '--data-dir', dataDir]);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on('exit', remove);
  try {
    return await use(toInstallation(child, await readUrls(child), dataDir, runtime));
  } finally {
    process.off('exit', remove);
    remove();
    await ended;
  }
}
