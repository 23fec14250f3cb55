// A throw-away `regatta up` with one Fleet in it.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { apiAt } from './api.mjs';

export const PROGRAM = fileURLToPath(new URL('../dist/regatta.js', import.meta.url));
const GAME = fileURLToPath(new URL('../examples/game.mjs', import.meta.url));
export const SERVERS = '/apis/agones.dev/v1/namespaces/default/gameservers';
export const FLEETS = '/apis/agones.dev/v1/namespaces/default/fleets';
const WAIT_MS = 300_000;
/** The unit of CPU time in /proc. */
const TICK_MS = 10;
export const SEATS_PER_SERVER = 16;

export const RUN_GAME = { command: [process.execPath, GAME], args: ['$(REGATTA_PORT_DEFAULT)'] };

/** `spec` adds to what each of its servers has, and `game` to their container. */
export const aFleet = (name, replicas, { spec, game } = {}) => ({
  apiVersion: 'agones.dev/v1',
  kind: 'Fleet',
  metadata: { name },
  spec: {
    replicas,
    template: {
      spec: {
        ports: [{ name: 'default', containerPort: 7654 }],
        counters: { players: { capacity: SEATS_PER_SERVER } },
        template: { spec: { containers: [{ name: 'game', image: 'localhost/game:1', ...game }] } },
        ...spec,
      },
    },
  },
});

/** Resolves with the first answer that is true. */
export async function until(what, check, pauseMs = 25) {
  for (const startMs = performance.now(); performance.now() - startMs < WAIT_MS; await sleep(pauseMs)) {
    const answer = await check();
    if (answer) return answer;
  }
  throw new Error(`waited in vain until ${what}`);
}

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

function toInstallation(program, urls, dataDir, runtime) {
  const [ca, cert, key, adminCert, adminKey] = ['ca.crt', 'client.crt', 'client.key', 'admin.crt', 'admin.key'].map(
    (name) => readFileSync(join(dataDir, 'tls', name), 'utf8'),
  );
  const { send, call } = apiAt(urls.api, { ca, cert: adminCert, key: adminKey });
  const whenReady = (name, replicas) =>
    until(`${replicas} servers were Ready`, async () => {
      const { status } = await call('GET', `${FLEETS}/${name}`);
      return status?.readyReplicas === replicas;
    });
  const proc = (file) =>
    process.platform === 'linux' ? readFileSync(`/proc/${program.pid()}/${file}`, 'utf8') : undefined;
  let hasFleet = false;

  return {
    target: { url: urls.allocator, tls: { ca, cert, key }, namespace: 'default', fleet: 'bench' },
    dataDir,
    send,
    call,
    whenReady,
    restart: program.restart,
    /** Resolves with the seconds until the Fleet says that all are Ready. */
    async scaleTo(replicas) {
      const startMs = performance.now();
      await (hasFleet
        ? call('PATCH', `${FLEETS}/bench`, { spec: { replicas } })
        : call('POST', FLEETS, aFleet('bench', replicas, { game: runtime === 'process' && RUN_GAME })));
      hasFleet = true;
      await whenReady('bench', replicas);
      return (performance.now() - startMs) / 1000;
    },
    /** Writes what a sidecar does when its game calls Shutdown(). */
    shutDown: (name) => call('PATCH', `${SERVERS}/${name}`, { status: { state: 'Shutdown' } }),
    databaseMiB: () =>
      ['', '-wal'].reduce((sum, end) => sum + statSync(join(dataDir, `regatta.db${end}`)).size, 0) / 2 ** 20,
    create: (path, object) => call('POST', path, object),
    /** Only Linux tells these. */
    cpuMs() {
      const [user, system] = proc('stat')?.split(') ')[1].split(' ').slice(11) ?? [];
      return (Number(user) + Number(system)) * TICK_MS;
    },
    fileHandles: () => proc('status') && readdirSync(`/proc/${program.pid()}/fd`).length,
    peakMiB: () => proc('status') && /VmHWM:\s+(\d+)/.exec(proc('status'))[1] / 1024,
    privateMiB: () => proc('status') && /RssAnon:\s+(\d+)/.exec(proc('status'))[1] / 1024,
  };
}

/** Runs `use` on a new installation whose data is under `parentDir`, then removes it. */
export async function withRegatta(parentDir, use, runtime = 'simulated') {
  const folder = mkdtempSync(join(parentDir, 'regatta-bench-'));
  const dataDir = join(folder, 'data');
  const flags = ['--runtime', runtime, '--api-port', '0', '--allocator-port', '0', '--log-level', 'warn'];
  let child;
  let ended;
  function start() {
    child = spawn(process.execPath, [PROGRAM, 'up', '--data-dir', dataDir, ...flags], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    ended = once(child, 'exit');
    return readUrls(child);
  }
  /** Resolves with the seconds from the new start to ready. It keeps its ports. */
  async function restart() {
    child.kill('SIGTERM');
    await ended;
    const startMs = performance.now();
    await start();
    return (performance.now() - startMs) / 1000;
  }
  const remove = () => {
    child.kill('SIGKILL');
    if (runtime !== 'simulated') spawnSync(process.execPath, [PROGRAM, 'down', '--force', '--data-dir', dataDir]);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on('exit', remove);
  try {
    return await use(toInstallation({ pid: () => child.pid, restart }, await start(), dataDir, runtime));
  } finally {
    process.off('exit', remove);
    remove();
    await ended;
  }
}
