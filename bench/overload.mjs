// `node bench/overload.mjs`. Far more requests than can be served: the excess should be refused, and the rest served.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { build } from 'esbuild';
import { ask, open, runLoad, summaryOf } from './load.mjs';
import { numbered, PROTOCOLS } from './protocols.mjs';
import { SERVERS, withRegatta } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const USUAL_CLIENTS = 64;
const CLIENTS_PER_CONNECTION = 1000;
const LONGEST_MS = 60_000;
const STORE_PER_SECOND = 500;
/** The first of these fills the queue as a burst may, and the second shows the steady state. */
const PHASES_SECONDS = [5, 10];
const STALLED_WATCHES = 10;
/** Long enough for the stalled calls to have arrived, and for the surplus to be closed. */
const SETTLE_MS = 4000;

const RUNS = { store: overloadStore, flood, stalled: stallClients };

const { count, clients, only, dir } = new Command('node bench/overload.mjs')
  .description('Allocates from a slow store, from a flooded standalone Regatta, and beside clients that have stalled.')
  .option('--count <n>', 'servers to allocate in each standalone run', wholeNumber, 20_000)
  .option('--clients <n>', 'requests in flight in the flood, and requests that stall', wholeNumber, 16_000)
  .addOption(new Option('--only <run...>', 'the runs to make').choices(Object.keys(RUNS)).default(Object.keys(RUNS)))
  .option('--dir <folder>', 'where to keep data', tmpdir())
  .parse()
  .opts();

/** What became of some requests. */
class Tally {
  servedMs = [];
  refusedMs = [];
  problem;
  #servers = new Set();
  #sent = 0;
  #bodyOf;

  constructor(target) {
    this.#bodyOf = numbered(PROTOCOLS.grpc.toBody(target));
  }

  async ask(session) {
    const askedMs = performance.now();
    const { name, failure } = await ask(session, PROTOCOLS.grpc, this.#bodyOf(this.#sent++));
    (name ? this.servedMs : this.refusedMs).push(performance.now() - askedMs);
    if (this.#servers.has(name)) this.problem ??= `${name} was handed out twice`;
    else if (name) this.#servers.add(name);
    else if (!failure.startsWith('gRPC 14 ')) this.problem ??= `a refusal was not UNAVAILABLE: ${failure}`;
  }

  report(seconds) {
    for (const [label, timesMs] of Object.entries({ Served: this.servedMs, Refused: this.refusedMs })) {
      const { medianMs, p99Ms } = summaryOf(timesMs);
      const latency = `median ${figure(medianMs, 1)} ms, 99th percentile ${figure(p99Ms, 1)} ms`;
      if (timesMs.length > 0) report(`  ${label}`, `${figure(timesMs.length / seconds)} a second`, latency);
    }
    if (this.problem) fail(this.problem);
  }
}

const openMany = (target, requests) =>
  Promise.all(Array.from({ length: Math.ceil(requests / CLIENTS_PER_CONNECTION) }, () => open(target)));

/** Requests come at ten times the store's rate, whatever becomes of them. */
async function overloadStore() {
  const [source, outfile] = ['slow-door.mjs', '../build/slow-door.mjs'].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  );
  await build({ entryPoints: [source], outfile, bundle: true, platform: 'node', format: 'esm' });
  const door = fork(outfile, [STORE_PER_SECOND]);
  const [port] = await once(door, 'message');
  const target = { url: `http://127.0.0.1:${port}`, namespace: 'default', fleet: 'bench' };
  const perSecond = 10 * STORE_PER_SECOND;
  const sessions = await openMany(target, perSecond);
  const answers = [];
  const tallies = [];
  for (const seconds of PHASES_SECONDS) {
    const tally = new Tally(target);
    tallies.push(tally);
    for (let sent = 0, startMs = performance.now(); sent < perSecond * seconds; await sleep(1)) {
      const due = perSecond * Math.min(seconds, (performance.now() - startMs) / 1000);
      for (; sent < due; sent++) answers.push(tally.ask(sessions[sent % sessions.length]));
    }
  }
  await Promise.all(answers);
  door.send('peak');
  const [peakMiB] = await once(door, 'message');
  door.disconnect();
  report(
    `${figure(perSecond)} a second at a store that takes ${STORE_PER_SECOND}`,
    `${figure(peakMiB)} MiB at the peak`,
  );
  for (const [index, seconds] of PHASES_SECONDS.entries()) {
    console.log(` Of those sent in the ${index === 0 ? 'first' : 'next'} ${seconds} s:`);
    tallies[index].report(seconds);
  }
}

/** Runs `use` on a new installation, and says what that spent on each server allocated. Only Linux tells. */
const measure = (label, replicas, use) =>
  withRegatta(dir, async (regatta) => {
    await regatta.scaleTo(replicas);
    report(label);
    const startMs = regatta.cpuMs();
    const served = await use(regatta);
    if (!regatta.peakMiB()) return;
    const eachUs = (1000 * (regatta.cpuMs() - startMs)) / served;
    report(
      '  Spent',
      `${figure(eachUs)} µs of CPU for each one served`,
      `${figure(regatta.peakMiB())} MiB at the peak`,
    );
  });

async function loadAsUsual({ target }) {
  const result = await runLoad(target, { protocol: 'grpc', clients: USUAL_CLIENTS, count });
  report('  Served', `${figure(result.perSecond)} a second`, `99th percentile ${figure(result.p99Ms, 1)} ms`);
  if (result.firstFailure) fail(result.firstFailure);
  return count;
}

/** A refused client asks again at once. The Fleet has a server for every request that can be in flight at the end. */
async function flood() {
  await measure(`${USUAL_CLIENTS} clients`, count + clients, loadAsUsual);
  await measure(`${figure(clients)} clients that never pause`, count + clients, async ({ target }) => {
    const sessions = await openMany(target, clients);
    const tally = new Tally(target);
    const startMs = performance.now();
    async function runClient(session) {
      while (tally.servedMs.length < count && !tally.problem) {
        await tally.ask(session);
        if (performance.now() - startMs > LONGEST_MS) tally.problem ??= 'too few were served in a minute';
      }
    }
    await Promise.all(Array.from({ length: clients }, (_, client) => runClient(sessions[client % sessions.length])));
    tally.report((performance.now() - startMs) / 1000);
    for (const session of sessions) session.destroy();
    return tally.servedMs.length;
  });
}

/** Requests whose bodies never come, and watches of every server that are never read. */
async function stallClients() {
  await measure(`${USUAL_CLIENTS} clients`, count, loadAsUsual);
  await measure(`  beside ${figure(clients)} stalled calls, ${STALLED_WATCHES} watches`, count, async (regatta) => {
    const sessions = await openMany(regatta.target, clients);
    for (let client = 0; client < clients; client++) {
      sessions[client % sessions.length]
        .request({ ':method': 'POST', ...PROTOCOLS.grpc.headers })
        .on('error', () => {});
    }
    await sleep(SETTLE_MS);
    const { metadata } = await regatta.call('GET', `${SERVERS}?limit=1`);
    const watch = () => regatta.send('GET', `${SERVERS}?watch=true&resourceVersion=${metadata.resourceVersion}`);
    const watches = await Promise.all(Array.from({ length: STALLED_WATCHES }, watch));
    for (const response of watches) response.on('error', () => {});
    return loadAsUsual(regatta).finally(() => {
      for (const each of [...sessions, ...watches]) each.destroy();
    });
  });
}

begin();
for (const name of only) await RUNS[name]();
