// What a sidecar's memory and idle CPU are when it acts for a game without the SDK, beside one that only serves the SDK.
import { readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { aFleet, FLEETS, SERVERS, withRegatta } from './regatta.mjs';
import { begin, figure, report, wholeNumber } from './terminal.mjs';

const { games, seconds } = program
  .option('--games <count>', 'of each kind', wholeNumber, 3)
  .option('--seconds <count>', 'for which CPU is measured', wholeNumber, 30)
  .parse()
  .opts();

/** It answers Quake III's query and HTTP, and with "sdk" it calls Ready() and pings every 2 s. */
const GAME = `
  const [port, mode] = process.argv.slice(1);
  const status = Buffer.from('\\xff\\xff\\xff\\xffstatusResponse\\n\\\\sv_maxclients\\\\8\\n', 'latin1');
  const udp = dgram.createSocket('udp4', (_, from) => udp.send(status, from.port, from.address)).bind(port);
  http.createServer((_, response) => response.end()).listen(port);
  const call = (path) => http.request({ port: process.env.AGONES_SDK_HTTP_PORT, method: 'POST', path }, (r) => r.resume()).end();
  if (mode === 'sdk') call('/ready'), setInterval(call, 2000, '/health');`;

const WITHOUT_SDK = { 'regatta.dev/without-sdk': 'true' };
const probing = (handler) => ({ readinessProbe: handler, livenessProbe: { ...handler, periodSeconds: 5 } });
const KINDS = {
  sdk: { title: 'The SDK, with a ping every 2 s' },
  port: { title: 'Ready by its port', annotations: WITHOUT_SDK },
  http: { title: 'An HTTP probe every 5 s', annotations: WITHOUT_SDK, probes: probing({ httpGet: { port: 7654 } }) },
  exec: {
    title: 'An exec probe every 5 s',
    annotations: WITHOUT_SDK,
    probes: probing({ exec: { command: ['true'] } }),
  },
  query: { title: 'A query every 5 s', annotations: { 'regatta.dev/query': 'protocol-quake3' } },
};

const proc = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
const privateMiB = (pid) => /RssAnon:\s+(\d+)/.exec(proc(pid, 'status'))[1] / 1024;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
/** Of all its threads, but not of the programs that it runs. */
const cpuMs = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + proc(pid, `task/${task}/schedstat`).split(' ')[0] / 1e6,
    0,
  );

async function sidecarsOf(regatta, name) {
  const { items } = await regatta.call('GET', `${SERVERS}?labelSelector=agones.dev/fleet=${name}`);
  const recordOf = ({ metadata }) => readFileSync(join(regatta.dataDir, `games/default_${metadata.name}.json`), 'utf8');
  return items.map((server) => JSON.parse(recordOf(server)).sidecar.pid);
}

async function measure(regatta) {
  const kinds = [];
  for (const [name, { title, annotations, probes }] of Object.entries(KINDS)) {
    const game = { command: [process.execPath, '-e', GAME], args: ['$(REGATTA_PORT_DEFAULT)', name], ...probes };
    const fleet = aFleet(name, games, { game });
    fleet.spec.template.metadata = { annotations };
    await regatta.create(FLEETS, fleet);
    await regatta.whenReady(name, games);
    kinds.push({ title, pids: await sidecarsOf(regatta, name) });
  }
  // V8 gives back what a start took after some seconds of quiet.
  await sleep(Math.min(seconds, 15) * 1000);
  const before = kinds.map(({ pids }) => mean(pids.map(cpuMs)));
  await sleep(seconds * 1000);
  report('One sidecar', 'private memory', 'idle CPU');
  for (const [index, { title, pids }] of kinds.entries()) {
    const msPerSecond = (mean(pids.map(cpuMs)) - before[index]) / seconds;
    report(`  ${title}`, `${figure(mean(pids.map(privateMiB)), 1)} MiB`, `${figure(msPerSecond, 2)} ms a second`);
  }
}

begin();
if (process.platform === 'linux') await withRegatta(tmpdir(), measure, 'process');
else report('Memory and CPU', 'not measured: only Linux tells them');
