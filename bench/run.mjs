// `npm run bench`. Exits with 1 if any request fails or any server is handed out twice.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fdatasyncSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { withCluster } from './cluster.mjs';
import { measureExtras } from './extras.mjs';
import { repeat, runLoad, whileAsking } from './load.mjs';
import { numbered, PROTOCOLS } from './protocols.mjs';
import { aFleet, FLEETS, SEATS_PER_SERVER, withRegatta } from './regatta.mjs';
import { measureSizes } from './sizes.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';
import { goWide } from './wide.mjs';

const RUNS = ['grpc', 'rest', 'seats', 'lone', 'extras'];
/** These choose their own sizes, and start their own installations. */
const SIZED_RUNS = { sizes: measureSizes, wide: goWide };
const OTHER_FLEET_SIZE = 10_000;
const LONE_REQUESTS = 1500;
const EXTRAS_REQUESTS = 500;
const LONE_PAUSE_MS = 20;

const options = new Command('npm run bench --')
  .description('Measures a new standalone Regatta with simulated servers, a cluster, or the allocator at --url.')
  .option('--count <n>', 'requests in each run, and servers to start for it', wholeNumber, 20_000)
  .option('--clients <n>', 'requests in flight', wholeNumber, 64)
  .addOption(
    new Option('--only <run...>', 'the runs to make')
      .choices([...RUNS, ...Object.keys(SIZED_RUNS)])
      .default([...RUNS, 'sizes']),
  )
  .option('--dir <folder>', 'where to keep data; put it on the disk that you would use', tmpdir())
  .addOption(
    new Option(
      '--kubeconfig <file>',
      'a test cluster with Regatta or Agones; simulated Nodes and the Fleet `bench` are added for the while',
    ).implies({ count: 1800, clients: 40, only: ['grpc', 'rest', 'seats', 'lone'] }),
  )
  .optionsGroup("Another allocator (each run takes --count of the Fleet's servers, or seats of its `players` counter):")
  .option('--url <url>', 'such as https://203.0.113.7:443')
  .option('--namespace <name>', 'of the Fleet', 'default')
  .option('--fleet <name>', 'to allocate from', 'bench')
  .option('--cert <file>', "the client's certificate")
  .option('--key <file>', "the client's key")
  .option('--ca <file>', "the CA of the server's certificate")
  .option('--insecure', "do not check the server's certificate")
  .parse()
  .opts();
const { count, clients } = options;

const rateOf = ({ perSecond }) => `${figure(perSecond)} a second`;
const latencyOf = ({ medianMs, p99Ms, worstMs }) =>
  `median ${figure(medianMs, 1)} ms, 99th percentile ${figure(p99Ms, 1)}, worst ${figure(worstMs)}`;

async function measure(target, load) {
  const result = await runLoad(target, { clients, count, ...load });
  const { answered, servers, firstFailure } = result;
  if (firstFailure) fail(`only ${figure(answered)} requests got a server; the first failure: ${firstFailure}`);
  if (!load.isSeat && servers < answered) fail(`${figure(answered - servers)} servers were handed out twice`);
  return result;
}

async function measureEcho(target, protocol) {
  const { cert, key } = target.tls;
  const echo = fork(new URL('echo.mjs', import.meta.url));
  echo.send({ cert, key });
  const [port] = await once(echo, 'message');
  const url = `${cert ? 'https' : 'http'}://127.0.0.1:${port}`;
  const tls = { cert, key, rejectUnauthorized: false };
  return measure({ ...target, url, tls }, { protocol }).finally(() => echo.kill());
}

async function measureMatches(target, protocol, label) {
  const ceiling = await measureEcho(target, protocol);
  const result = await measure(target, { protocol });
  report(`Allocations by ${label}, ${clients} clients`, rateOf(result), latencyOf(result));
  const share = `allocation runs at ${figure((100 * result.perSecond) / ceiling.perSecond)}% of it`;
  report('  Ceiling: a server that only answers', rateOf(ceiling), share);
}

const run = {
  grpc: (target) => measureMatches(target, 'grpc', 'gRPC'),
  rest: (target) => measureMatches(target, 'rest', 'REST'),
  async seats(target) {
    const result = await measure(target, { protocol: 'grpc', isSeat: true });
    report(
      `Seats, ${clients} clients`,
      rateOf(result),
      `${figure(result.answered)} on ${figure(result.servers)} servers`,
    );
    const needed = Math.ceil(result.answered / SEATS_PER_SERVER);
    if (!options.url && !options.kubeconfig && result.servers !== needed)
      fail(`the seats fill exactly ${figure(needed)} servers`);
  },
  async lone(target, regatta) {
    const load = { protocol: 'grpc', clients: 1, count: Math.min(count, LONE_REQUESTS), pauseMs: LONE_PAUSE_MS };
    report('A lone request, about 50 a second', latencyOf(await measure(target, load)));
    if (!regatta) return;
    report('  Of that, a sync of the disk', `median ${figure(measureSyncMs(), 2)} ms`);
    const bodyOf = numbered(PROTOCOLS.grpc.toBody(target));
    const result = await whileAsking(target, PROTOCOLS.grpc, bodyOf, async () => {
      await regatta.create(FLEETS, aFleet('other', OTHER_FLEET_SIZE));
      await regatta.whenReady('other', OTHER_FLEET_SIZE);
    });
    report(`  While another Fleet grows by ${figure(OTHER_FLEET_SIZE)}`, latencyOf(result));
    if (result.firstFailure) fail(`a request got no server: ${result.firstFailure}`);
  },
  async extras(_target, regatta) {
    if (!regatta) return report('A key, forwarding and waiting', 'not measured: they need installations of their own');
    const rows = await withRegatta(options.dir, (remote) =>
      measureExtras(regatta, remote, Math.min(count, EXTRAS_REQUESTS)),
    );
    for (const { what, medianMs, addedMs } of rows) {
      const added = addedMs === undefined ? [] : [`adds ${figure(addedMs, 2)} ms`];
      report(what, `median ${figure(medianMs, 2)} ms`, ...added);
    }
  },
};

/** No durable allocation can be quicker than this. */
function measureSyncMs() {
  const folder = mkdtempSync(join(options.dir, 'regatta-bench-'));
  const file = openSync(join(folder, 'sync'), 'w');
  const timesMs = Array.from({ length: 101 }, () => {
    const startMs = performance.now();
    writeSync(file, Buffer.alloc(4096, 1));
    fdatasyncSync(file);
    return performance.now() - startMs;
  });
  closeSync(file);
  rmSync(folder, { recursive: true });
  return timesMs.sort((a, b) => a - b)[50];
}

async function measureScaling(regatta) {
  const memory = () => (regatta.privateMiB() ? [`${figure(regatta.privateMiB())} MiB of private memory`] : []);
  const half = Math.ceil(count / 2);
  report('No servers', ...memory());
  report(`0 to ${figure(half)} servers Ready`, `${figure(await regatta.scaleTo(half), 2)} s`, ...memory());
  report(
    `${figure(half)} to ${figure(count)} servers Ready`,
    `${figure(await regatta.scaleTo(count), 2)} s`,
    ...memory(),
  );
}

async function measureElsewhere(name, target) {
  if (name in run) await run[name](target);
  else report(`The run "${name}"`, 'not made: it needs installations of its own');
}

async function measureCluster(cluster, size) {
  report(`0 to ${figure(size)} servers Ready`, `${figure(await cluster.scaleUp(), 1)} s`);
  for (const name of options.only) {
    await cluster.makeAllReady();
    await measureElsewhere(name, cluster.target);
  }
  await cluster.makeAllReady();
  const servers = new Set();
  const startMs = performance.now();
  await repeat(count, async (index) => servers.add(await cluster.allocate(`m${index}`)), clients);
  servers.delete(undefined);
  report(
    `GameServerAllocations, ${clients} clients`,
    rateOf({ perSecond: (1000 * count) / (performance.now() - startMs) }),
  );
  if (servers.size < count) fail(`${figure(count)} requests got only ${figure(servers.size)} different servers`);
}

begin();
if (options.kubeconfig) {
  // A tenth stays Ready, so that no run ends in a search for the last servers.
  const size = Math.ceil(count / 0.9);
  await withCluster(options, size, (cluster) => measureCluster(cluster, size));
} else if (options.url) {
  const [cert, key, ca] = [options.cert, options.key, options.ca].map((file) => file && readFileSync(file, 'utf8'));
  const target = { ...options, tls: { cert, key, ca, rejectUnauthorized: !options.insecure } };
  for (const name of options.only) await measureElsewhere(name, target);
} else {
  report('Disk sync', `median ${figure(measureSyncMs(), 2)} ms in ${options.dir}`);
  // Each run has an installation of its own, so that none inherits the servers that another took.
  for (const [index, name] of options.only.entries()) {
    if (name in SIZED_RUNS) {
      await SIZED_RUNS[name](options.dir);
      continue;
    }
    await withRegatta(options.dir, async (regatta) => {
      await (index === 0 ? measureScaling(regatta) : regatta.scaleTo(count));
      await run[name](regatta.target, regatta);
    });
  }
}
