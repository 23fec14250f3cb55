// Whole matches, at a steady rate, against a stand-in for an API server whose writes are slow but never short of CPU.
// The control plane, the Pod runtime and the limits on writes are the real ones. Kubelets and games are played here.
//   node bench/distant-store.mjs [--rate 300] [--write-ms 50] [--seconds 20] [--buffer 900] [--in-flight N]
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import { build } from 'esbuild';
import { aFleet, until } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const MATCH_MS = 1000;
const SERVERS_PER_NODE = 100;

const { rate, writeMs, seconds, buffer, inFlight } = program
  .option('--rate <n>', 'matches a second', wholeNumber, 300)
  .option('--write-ms <n>', 'how long each write takes', wholeNumber, 50)
  .option('--seconds <n>', 'how long to run', wholeNumber, 20)
  .option('--buffer <n>', 'Ready servers that the autoscaler keeps', wholeNumber, 900)
  .option('--in-flight <n>', 'a fixed limit on background writes, for comparison', wholeNumber)
  .parse()
  .opts();

const MODULES = [
  ...['adapters/embedded/store', 'adapters/kubernetes/lanes', 'adapters/log', 'adapters/pods/runtime', 'ports/clock'],
  ...['domain/admission/admit', 'domain/kinds', 'domain/pod/pod', 'main/control-plane'],
];
const bundle = new URL('../build/distant-store.mjs', import.meta.url);
await build({
  stdin: {
    contents: MODULES.map((name) => `export * from '../src/${name}.ts';`).join('\n'),
    resolveDir: fileURLToPath(new URL('.', import.meta.url)),
  },
  outfile: fileURLToPath(bundle),
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
});
const regatta = await import(bundle);
const { AUTOSCALERS, FLEETS, GAME_SERVERS, NODES, PODS, systemClock: clock } = regatta;

const log = regatta.createLog('bench', 'warn');
const { signal } = new AbortController();
const portRanges = { default: { min: 7000, max: 8000 } };
const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default', resourceVersion: '1' } };
const store = new regatta.EmbeddedStore({
  journal: { commit: async () => {}, close: async () => {} },
  contents: { version: 1, objects: [namespace] },
  kinds: [...regatta.STORED_KINDS, regatta.CLAIMS, PODS],
  clock,
  log,
});

/** Half of the time passes before the store acts, and half after. */
async function slowly(act) {
  await sleep(writeMs / 2);
  try {
    return await act();
  } finally {
    await sleep(writeMs / 2);
  }
}

const lanes = new regatta.Lanes({ inFlight });
const counts = { writes: 0, served: 0, refused: 0, ended: 0 };
const distant = { watch: (...given) => store.watch(...given) };
for (const verb of ['get', 'list']) distant[verb] = (...given) => slowly(() => store[verb](...given));
for (const verb of ['create', 'update', 'patch', 'delete']) {
  distant[verb] = (kind, ...given) => {
    counts.writes++;
    const lane = given.at(-1)?.urgent ? 'urgent' : 'background';
    return lanes.run(lane, `${verb} ${kind.plural}`, () => slowly(() => store[verb](kind, ...given)));
  };
}

const patch = (kind, ref, body, options) =>
  slowly(() => store.patch(kind, ref, { type: 'merge', body }, options)).catch(() => {});

const nodeCount = Math.ceil((2 * (buffer + rate)) / SERVERS_PER_NODE);
for (let n = 0; n < nodeCount; n++) {
  const status = { addresses: [{ type: 'ExternalIP', address: `10.0.${n >> 8}.${n & 255}` }] };
  await store.create(NODES, { metadata: { name: `node-${n}` }, status });
}
let podCount = 0;
store.follow(PODS, async (before, pod) => {
  if (before) return;
  await patch(PODS, pod.metadata, { spec: { nodeName: `node-${podCount++ % nodeCount}` } });
  await patch(PODS, pod.metadata, { status: { phase: 'Running' } }, { subresource: 'status' });
});
let ready = 0;
store.follow(GAME_SERVERS, (before, after) => {
  const [was, is] = [before?.status.state, after?.status.state];
  ready += Number(is === 'Ready') - Number(was === 'Ready');
  if (!after) counts.ended++;
  if (is === was) return;
  if (is === 'Scheduled') void patch(GAME_SERVERS, after.metadata, { status: { state: 'Ready' } });
  if (is === 'Allocated') setTimeout(patch, MATCH_MS, GAME_SERVERS, after.metadata, { status: { state: 'Shutdown' } });
});

const shared = { store: distant, clock, log };
const plane = await regatta.startControlPlane({
  ...shared,
  runtime: new regatta.PodRuntime({ ...shared, sidecar: { image: 'sidecar' }, sdkServiceAccount: 'sdk' }),
  writesInFlight: () => lanes.width,
  isReplicated: true,
  isStoreRemote: true,
  portRanges,
  signal,
});
void plane.lead(signal);

const create = (kind, { metadata, spec }) => {
  const object = {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { ...metadata, namespace: 'default' },
    spec,
  };
  return store.create(kind, regatta.admit(kind, object, { nowMs: Date.now(), portRanges }));
};
begin();
await create(FLEETS, aFleet('bench', buffer));
const policy = { type: 'Buffer', buffer: { bufferSize: buffer, maxReplicas: 100 * buffer } };
await create(AUTOSCALERS, { metadata: { name: 'bench' }, spec: { fleetName: 'bench', policy } });
await until('the buffer was full', () => ready >= buffer);

const request = { namespace: 'default', scheduling: 'Packed', selectors: [{ gameServerState: 'Ready' }] };
const caller = { signal, remainingMs: () => Infinity, hasLeft: () => false, onLeave: () => () => {} };
const latenciesMs = [];
async function allocate() {
  const startMs = performance.now();
  const { is } = await plane.allocator.allocate(request, caller).catch(() => ({}));
  counts[is === 'Allocated' ? 'served' : 'refused']++;
  latenciesMs.push(performance.now() - startMs);
}

const startMs = performance.now();
const cpuAtStart = process.cpuUsage();
const calls = [];
const fewestReady = [buffer, buffer];
let atHalf;
for (let elapsedMs = 0; elapsedMs < seconds * 1000; elapsedMs = performance.now() - startMs) {
  while (calls.length < (elapsedMs * rate) / 1000) calls.push(allocate());
  const half = Number(elapsedMs >= seconds * 500);
  if (half) atHalf ??= { ...counts };
  fewestReady[half] = Math.min(fewestReady[half], ready);
  await sleep(2);
}
const perSecond = (what) => figure((counts[what] - atHalf[what]) / (seconds / 2));
const [ended, writes] = [perSecond('ended'), perSecond('writes')];
const { user, system } = process.cpuUsage(cpuAtStart);
await Promise.all(calls);

latenciesMs.sort((a, b) => a - b);
const latencyMs = (share) => figure(latenciesMs[Math.floor(share * (latenciesMs.length - 1))]);
report(
  `${rate} matches a second, ${writeMs} ms writes`,
  `${figure(counts.served)} served`,
  `${counts.refused} refused`,
);
report('  In the second half, each second', `${ended} servers removed`, `${writes} writes by the controller`);
report(`  Fewest Ready, of ${buffer}`, `${fewestReady[0]} in the first half`, `${fewestReady[1]} in the second`);
report('  Allocation', `median ${latencyMs(0.5)} ms`, `99th percentile ${latencyMs(0.99)} ms`);
report('  Background writes allowed in flight', lanes.width);
report('  CPU, with the stand-in', `${figure((user + system) / seconds / 1e6, 2)} cores`);
if (counts.refused > 0) fail('the buffer ran dry');
process.exit();
