// `node bench/overload.mjs`. Far more requests than can be served: the excess should be refused, and the rest served.
import { tmpdir } from 'node:os';
import { Command } from 'commander';
import { ask, open, runLoad } from './load.mjs';
import { numbered, PROTOCOLS } from './protocols.mjs';
import { withRegatta } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const USUAL_CLIENTS = 64;
const CLIENTS_PER_CONNECTION = 1000;
const LONGEST_MS = 60_000;

const { count, clients, dir } = new Command('node bench/overload.mjs')
  .description('Allocates from a new standalone Regatta with few requests in flight, and then with far too many.')
  .option('--count <n>', 'servers to allocate in each run', wholeNumber, 20_000)
  .option('--clients <n>', 'requests in flight during the overload', wholeNumber, 8000)
  .option('--dir <folder>', 'where to keep data', tmpdir())
  .parse()
  .opts();

function latencyOf(timesMs) {
  timesMs.sort((a, b) => a - b);
  return `median ${figure(timesMs[timesMs.length >> 1])} ms, longest ${figure(timesMs.at(-1))} ms`;
}

/** Gives a function that says what has been spent since, on so many allocations. Only Linux tells. */
function meter(regatta) {
  const startMs = regatta.cpuMs();
  return (served) => {
    if (!regatta.peakMiB()) return [];
    const eachUs = (1000 * (regatta.cpuMs() - startMs)) / served;
    return [`${figure(eachUs)} µs of CPU for each one served`, `${figure(regatta.peakMiB())} MiB at the peak`];
  };
}

async function usual(regatta) {
  const spentOn = meter(regatta);
  const load = { protocol: 'grpc', clients: USUAL_CLIENTS, count };
  const { perSecond, firstFailure } = await runLoad(regatta.target, load);
  report(`${USUAL_CLIENTS} clients`, `${figure(perSecond)} served a second`, ...spentOn(count));
  if (firstFailure) fail(firstFailure);
}

/** A refused client asks again at once. The Fleet has a server for every request that can be in flight at the end. */
async function overload(regatta) {
  const connections = Math.ceil(clients / CLIENTS_PER_CONNECTION);
  const sessions = await Promise.all(Array.from({ length: connections }, () => open(regatta.target)));
  const bodyOf = numbered(PROTOCOLS.grpc.toBody(regatta.target));
  const [servedMs, refusedMs, servers] = [[], [], new Set()];
  const spentOn = meter(regatta);
  const startMs = performance.now();
  let sent = 0;
  let problem;

  async function runClient(session) {
    while (servedMs.length < count && !problem) {
      const askedMs = performance.now();
      const { name, failure } = await ask(session, PROTOCOLS.grpc, bodyOf(sent++));
      (name ? servedMs : refusedMs).push(performance.now() - askedMs);
      if (name) servers.add(name);
      else if (!failure.startsWith('gRPC 14 ')) problem ??= `a refusal was not UNAVAILABLE: ${failure}`;
      if (askedMs - startMs > LONGEST_MS) problem ??= `only ${figure(servedMs.length)} were served in a minute`;
    }
  }

  await Promise.all(Array.from({ length: clients }, (_, client) => runClient(sessions[client % connections])));
  const seconds = (performance.now() - startMs) / 1000;
  for (const session of sessions) session.destroy();
  report(`${figure(clients)} clients`, `${figure(sent / seconds)} requests a second`, ...spentOn(servedMs.length));
  for (const [label, timesMs] of Object.entries({ Served: servedMs, 'Refused as UNAVAILABLE': refusedMs })) {
    if (timesMs.length > 0) report(`  ${label}`, `${figure(timesMs.length / seconds)} a second`, latencyOf(timesMs));
  }
  if (problem) fail(problem);
  if (servers.size < servedMs.length) fail(`${figure(servedMs.length - servers.size)} servers were handed out twice`);
}

begin();
for (const run of [usual, overload]) {
  await withRegatta(dir, async (regatta) => {
    await regatta.scaleTo(count + clients);
    await run(regatta);
  });
}
