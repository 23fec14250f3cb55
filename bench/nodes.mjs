// Nodes that exist only in a cluster's API. This plays their kubelets, and the Ready() of each game on them.
import { createInterface } from 'node:readline';
import { SERVERS } from './regatta.mjs';

const NODES = '/api/v1/nodes';
const PODS = '/api/v1/namespaces/default/pods';
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const MARK = 'regatta-bench';
const PODS_PER_NODE = 100;
const HEARTBEAT_MS = 10_000;
const POD_IP = '192.0.2.1';

/** What a Pod needs in order to land on these nodes, and on no others. */
export const ON_SIMULATED_NODES = {
  nodeSelector: { [MARK]: 'true' },
  tolerations: [{ key: MARK, operator: 'Exists' }],
};

/** A Lease that Kubernetes first sees without one never counts as renewed. */
const aRenewal = () => ({ renewTime: new Date().toISOString().replace('Z', '000Z') });

function aNode(index, pods) {
  const capacity = { cpu: '64', memory: '256Gi', pods: `${pods}` };
  return {
    metadata: { name: `${MARK}-${index}`, labels: { [MARK]: 'true', 'kubernetes.io/hostname': `${MARK}-${index}` } },
    spec: { taints: [{ key: MARK, effect: 'NoSchedule' }] },
    status: {
      capacity,
      addresses: [{ type: 'InternalIP', address: `198.18.${index >> 8}.${index & 255}` }],
      conditions: [{ type: 'Ready', status: 'True' }],
    },
  };
}

function runningStatusOf({ metadata, spec }) {
  const state = { running: { startedAt: new Date().toISOString() } };
  const toStatus = ({ name, image }) => ({ name, image, state, ready: true, containerID: `none://${metadata.uid}` });
  return {
    phase: 'Running',
    podIP: POD_IP,
    podIPs: [{ ip: POD_IP }],
    containerStatuses: spec.containers.map(toStatus),
    initContainerStatuses: spec.initContainers?.map(toStatus),
  };
}

/** Runs `use` with nodes for this many Pods, then removes them. Given a `nodeCount`, the Pods need all of the nodes. */
export async function withNodes({ send, call }, { podCount, nodeCount }, use) {
  const podsPerNode = nodeCount ? Math.ceil(podCount / nodeCount) : PODS_PER_NODE;
  const names = [];
  const acted = new Set();
  const watches = new Set();
  /** Each step happens once to an object, though the watch may show it again before the write lands. */
  function act(step, { metadata }, ...request) {
    if (acted.has(step + metadata.uid)) return;
    acted.add(step + metadata.uid);
    call(...request).catch((error) => error.message.endsWith('not found') || console.error(error.message));
  }
  async function follow(collection, onChange) {
    const events = await send('GET', `${collection}?watch=true&resourceVersion=0&labelSelector=${MARK}`);
    watches.add(events);
    // The API server ends a watch that falls behind in a burst. A new one starts with every object.
    events.on('close', () => watches.delete(events) && follow(collection, onChange));
    createInterface(events)
      .on('error', () => {})
      .on('line', (line) => {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR') throw new Error(`the watch of ${collection} ended: ${object.message}`);
        if (type !== 'DELETED') onChange(object, `${collection}/${object.metadata.name}`);
      });
  }
  const heartbeat = setInterval(() => {
    for (const name of names) call('PATCH', `${LEASES}/${name}`, { spec: aRenewal() }).catch(console.error);
  }, HEARTBEAT_MS);

  const tellOfLeftovers = () => console.error(`To clean up: kubectl delete fleets,nodes -n default -l ${MARK}`);
  process.on('exit', tellOfLeftovers);
  try {
    for (let index = 0; index < (nodeCount ?? Math.floor(podCount / podsPerNode) + 1); index++) {
      const { name, uid } = (await call('POST', NODES, aNode(index, podsPerNode))).metadata;
      names.push(name);
      await call('POST', LEASES, {
        metadata: { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }] },
        spec: aRenewal(),
      });
    }
    await follow(PODS, (pod, path) => {
      if (pod.metadata.deletionTimestamp) act('stop', pod, 'DELETE', `${path}?gracePeriodSeconds=0`);
      else if (pod.spec.nodeName) act('start', pod, 'PATCH', `${path}/status`, { status: runningStatusOf(pod) });
    });
    await follow(SERVERS, (server, path) => {
      if (server.status.state === 'Scheduled')
        act('ready', server, 'PATCH', path, { status: { state: 'RequestReady' } });
    });
    return await use({ [MARK]: 'true' });
  } finally {
    clearInterval(heartbeat);
    for (const watch of watches) watches.delete(watch) && watch.destroy();
    for (const name of names) await call('DELETE', `${NODES}/${name}`);
    process.off('exit', tellOfLeftovers);
  }
}
