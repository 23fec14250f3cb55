// How the controllers of a test cluster fare as a Fleet grows. Regatta must be installed in `agones-system`.
import { exec } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Command } from 'commander';
import { withCluster } from './cluster.mjs';
import { ask, open, runLoad } from './load.mjs';
import { numbered, PROTOCOLS } from './protocols.mjs';
import { until } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const PODS = '/api/v1/namespaces/agones-system/pods';
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/agones-system/leases/agones-controller-lock';
const POLL_MS = 100;
const PAUSE_MS = 20;
/** The Fleet grows in steps, so that no one wait is long. */
const STEP = 1000;

const options = new Command('node bench/scale.mjs')
  .requiredOption(
    '--kubeconfig <file>',
    'a test cluster; simulated Nodes and the Fleet `bench` are added for the while',
  )
  .option('--url <url>', "the allocator's, if its Service has no outside address")
  .option('--servers <n,n>', 'the sizes to measure at', (list) => list.split(',').map(wholeNumber), [2000, 10_000])
  .option('--nodes <n>', 'simulated nodes', wholeNumber, 200)
  .option('--count <n>', 'requests in each measurement of latency', wholeNumber, 500)
  .option('--kill <command>', "kills the container whose id is added to it; without it the leader's death is left out")
  .parse()
  .opts();

const controllersOf = async ({ call }) => (await call('GET', `${PODS}?labelSelector=agones.dev/role=controller`)).items;
const leaderOf = async ({ call }) => (await call('GET', LEASE)).spec.holderIdentity;
const containerOf = (pod) => pod.status.containerStatuses?.[0];

async function residentMiBOf({ send }, { metadata, spec }) {
  const { containerPort } = spec.containers[0].ports.find(({ name }) => name === 'http');
  const page = await text(await send('GET', `${PODS}/${metadata.name}:${containerPort}/proxy/metrics`));
  return Number(/^regatta_memory_bytes\{type="resident"\} (\S+)/m.exec(page)[1]) / 2 ** 20;
}

async function reportMemory(api) {
  const leader = await leaderOf(api);
  const results = [];
  for (const pod of await controllersOf(api)) {
    results.push(`${pod.metadata.name === leader ? 'leader' : 'standby'} ${figure(await residentMiBOf(api, pod))} MiB`);
  }
  report('  Resident memory of the controllers', ...results.sort());
}

async function reportLatency(cluster, size) {
  const count = Math.min(options.count, Math.floor(size / 4));
  for (const load of [{ clients: 1, pauseMs: PAUSE_MS }, { clients: 40 }]) {
    const { medianMs, p99Ms, perSecond, firstFailure } = await runLoad(cluster.target, {
      protocol: 'grpc',
      count,
      ...load,
    });
    const rate = load.pauseMs ? [] : [`${figure(perSecond)} a second`];
    const latency = `median ${figure(medianMs, 1)} ms, 99th percentile ${figure(p99Ms, 1)}`;
    report(`  Allocation, ${load.clients} in flight`, latency, ...rate);
    if (firstFailure) fail(`a request got no server: ${firstFailure}`);
  }
}

/** From the deletion of the standby, so it includes the start of a Pod and the period of its readiness probe. */
async function reportNewController(api) {
  const [leader, known] = [await leaderOf(api), (await controllersOf(api)).map(({ metadata }) => metadata.name)];
  const startMs = performance.now();
  await api.call('DELETE', `${PODS}/${known.find((name) => name !== leader)}`);
  const isNewAndReady = (pod) => !known.includes(pod.metadata.name) && containerOf(pod)?.ready;
  await until('a new controller was ready', async () => (await controllersOf(api)).some(isNewAndReady), POLL_MS);
  report('  A new controller is ready after', `${figure((performance.now() - startMs) / 1000, 1)} s`);
}

/** Asks for seats, 50 times a second, until the killed controller is back and one leads. */
async function reportLeaderDeath({ api, target }) {
  const leader = await leaderOf(api);
  const leaderPod = () => api.call('GET', `${PODS}/${leader}`);
  const { containerID, restartCount } = containerOf(await leaderPod());
  const session = await open(target);
  const bodyOf = numbered(PROTOCOLS.grpc.toBody({ ...target, isSeat: true }));
  const [answers, servedMs] = [[], [performance.now()]];
  async function askOnce() {
    const { name, failure } = await ask(session, PROTOCOLS.grpc, bodyOf(answers.length));
    // A small Fleet runs out of seats, which is an answer too.
    const isServed = Boolean(name) || failure.includes('there is no available GameServer');
    if (isServed) servedMs.push(performance.now());
    return isServed;
  }
  const timer = setInterval(() => answers.push(askOnce()), PAUSE_MS);
  try {
    await sleep(1000);
    await promisify(exec)(`${options.kill} ${containerID.split('://')[1]}`);
    const killedAt = new Date();
    await until(
      'a controller led',
      async () => new Date((await api.call('GET', LEASE)).spec.renewTime) > killedAt,
      POLL_MS,
    );
    report('  After the leader is killed, one leads in', `${figure((Date.now() - killedAt) / 1000, 1)} s`);
    const isBack = (container) => container.restartCount > restartCount && container.ready;
    await until('the killed controller was back', async () => isBack(containerOf(await leaderPod())), POLL_MS);
  } finally {
    clearInterval(timer);
  }
  const failed = (await Promise.all(answers)).filter((isServed) => !isServed).length;
  session.destroy();
  const gapMs = Math.max(...[...servedMs.slice(1), performance.now()].map((atMs, index) => atMs - servedMs[index]));
  report(
    '  Longest gap in allocation meanwhile',
    `${figure(gapMs / 1000, 1)} s`,
    `${failed} of ${answers.length} failed`,
  );
}

begin();
const sizes = options.servers.toSorted((a, b) => a - b);
await withCluster(options, sizes.at(-1), async (cluster) => {
  let reached = 0;
  for (const size of sizes) {
    let seconds = 0;
    const from = reached;
    while (reached < size) {
      reached = Math.min(size, reached + STEP);
      seconds += await cluster.scaleUp(reached);
    }
    report(`${figure(from)} to ${figure(size)} servers on ${options.nodes} nodes`, `${figure(seconds, 1)} s`);
    await cluster.makeAllReady();
    await reportLatency(cluster, size);
    await reportMemory(cluster.api);
    await reportNewController(cluster.api);
    if (options.kill) await reportLeaderDeath(cluster);
    await cluster.makeAllReady();
  }
});
