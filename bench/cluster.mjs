// The Fleet `bench`, for the while of a run, on a cluster where Regatta or Agones is installed.
import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { apiAt } from './api.mjs';
import { repeat } from './load.mjs';
import { ON_SIMULATED_NODES, withNodes } from './nodes.mjs';
import { aFleet, FLEETS, SERVERS, until } from './regatta.mjs';

const SYSTEM = '/api/v1/namespaces/agones-system';
const ALLOCATIONS = '/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations';
const IN_FLEET = `${SERVERS}?labelSelector=agones.dev/fleet=bench`;
const POLL_MS = 250;
/** For the Events and status writes that trail a run. */
const SETTLE_MS = 3000;

async function connect(kubeconfig) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const options = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return apiAt(config.getCurrentCluster().server, { ...options, agent: new Agent({ keepAlive: true }) });
}

/** The allocator service and the client that both charts make. */
async function findAllocator({ call }, url) {
  const { data: client } = await call('GET', '/api/v1/namespaces/default/secrets/allocator-client.default');
  const { data: authority } = await call('GET', `${SYSTEM}/secrets/allocator-tls-ca`);
  const [ingress] = (await call('GET', `${SYSTEM}/services/agones-allocator`)).status.loadBalancer.ingress ?? [];
  if (!url && !ingress) throw new Error('the Service agones-allocator has no outside address; give --url');
  const [cert, key, ca] = [client['tls.crt'], client['tls.key'], authority['tls-ca.crt']].map(atob);
  // The CA signs nothing else, and the certificate was made before its address was known.
  const tls = { cert, key, ca, checkServerIdentity: () => undefined };
  return { url: url ?? `https://${ingress.ip ?? ingress.hostname}`, tls, namespace: 'default', fleet: 'bench' };
}

function toCluster(api, target, fullSize) {
  const { call } = api;
  let size = fullSize;
  const whenReady = () =>
    until(
      `${size} servers were Ready`,
      async () => (await call('GET', `${FLEETS}/bench`)).status?.readyReplicas === size,
      POLL_MS,
    );
  return {
    api,
    target,
    /** Resolves with the seconds until all are Ready. */
    async scaleUp(to = fullSize) {
      size = to;
      const startMs = performance.now();
      await call('PATCH', `${FLEETS}/bench`, { spec: { replicas: size } });
      await whenReady();
      return (performance.now() - startMs) / 1000;
    },
    async makeAllReady() {
      const taken = (await call('GET', IN_FLEET)).items.filter(({ status }) => status.state === 'Allocated');
      const status = { state: 'Ready', counters: { players: { count: 0 } } };
      await repeat(taken.length, (index) => call('PATCH', `${SERVERS}/${taken[index].metadata.name}`, { status }));
      await sleep(SETTLE_MS);
      await whenReady();
    },
    /** Resolves with the server's name, or with nothing. */
    async allocate(match) {
      const spec = { selectors: [{ matchLabels: { 'agones.dev/fleet': 'bench' } }], metadata: { labels: { match } } };
      const allocation = { apiVersion: 'allocation.agones.dev/v1', kind: 'GameServerAllocation', spec };
      return (await call('POST', ALLOCATIONS, allocation)).status.gameServerName || undefined;
    },
  };
}

/** Runs `use` with an empty Fleet and simulated nodes for `size` servers, then removes both. */
export async function withCluster({ kubeconfig, url, nodes }, size, use) {
  const api = await connect(kubeconfig);
  const target = await findAllocator(api, url);
  await withNodes(api, { podCount: size, nodeCount: nodes }, async (labels) => {
    const fleet = aFleet('bench', 0);
    const { template } = fleet.spec;
    fleet.metadata.labels = labels;
    template.metadata = template.spec.template.metadata = { labels };
    Object.assign(template.spec.template.spec, ON_SIMULATED_NODES);
    await api.call('POST', FLEETS, fleet);
    try {
      await use(toCluster(api, target, size));
    } finally {
      await api.call('DELETE', `${FLEETS}/bench`);
      const isGone = async () => (await api.call('GET', `${IN_FLEET}&limit=1`)).items.length === 0;
      await until("the Fleet's servers were gone", isGone, POLL_MS);
    }
  });
}
