// One installation's life, in order, with one match that must outlast all of it.
import { setTimeout as pause } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { KubeClient } from '../../src/adapters/kubernetes/client.ts';
import { loadKubeconfig } from '../../src/adapters/kubernetes/kubeconfig.ts';
import { issueAuthority, issueCertificate } from '../../src/adapters/pki/issue.ts';
import {
  aDevServer,
  addDevServers,
  anAllocation,
  connectMatchmaker,
  expectMatchToGoOn,
  nodePortOf,
  startMatch,
} from './games.ts';
import {
  GAMES,
  get,
  installOrUpgrade,
  kubectl,
  leader,
  podsOf,
  readSecret,
  SYSTEM,
  send,
  tracesOfInstallation,
  uninstall,
  useInstallation,
} from './installation.ts';

const UNAVAILABLE = 14;
const CLEANING = 'agones.crds.cleanupOnDelete=true';
const PARTS = ['controller', 'extensions', 'allocator', 'ping'];
/** Changes every Pod template. */
const SECOND_RELEASE = PARTS.map((part) => `agones.${part}.annotations.release=two`);
let match;

useInstallation();

beforeAll(async () => {
  match = await startMatch();
});

/** Takes seats through both doors during the action. Each seat that was answered must be stored, and no other. */
async function underLoad(group, action) {
  await addDevServers(group, 1, { spec: { counters: { seats: { capacity: 1e9 } } } });
  const matchLabels = { group };
  const allocate = await connectMatchmaker(await nodePortOf('agones-allocator'));
  const throughAllocator = async () => {
    const { code, details } = await allocate({
      gameServerSelectors: [{ matchLabels, gameServerState: 1 }, { matchLabels }],
      counters: { seats: { action: 'Increment', amount: 1n } },
    });
    return { 0: 'Allocated', [UNAVAILABLE]: 'retry' }[code] ?? details;
  };
  const client = new KubeClient(await loadKubeconfig());
  const path = `/apis/allocation.agones.dev/v1/namespaces/${GAMES}/gameserverallocations`;
  const body = anAllocation({
    selectors: [{ matchLabels, gameServerState: 'Allocated' }, { matchLabels }],
    counters: { seats: { action: 'Increment', amount: 1 } },
  });
  const throughApi = () =>
    client.request({ method: 'POST', path, body }).then(
      ({ status }) => status.state,
      ({ reason, message }) => (reason === 'ServiceUnavailable' ? 'retry' : message),
    );

  const results = [];
  let isOver = false;
  const clients = [throughAllocator, throughAllocator, throughAllocator, throughApi].map(async (ask) => {
    let result: string;
    while (!isOver || result === 'retry') {
      result = await ask();
      if (result !== 'retry') results.push(result);
      await pause(50);
    }
  });
  try {
    await action();
  } finally {
    isOver = true;
    await Promise.all(clients);
    client.close();
  }
  expect(new Set(results)).toEqual(new Set(['Allocated']));
  expect((await get('gameserver', `${group}-0`)).status.counters.seats.count).toBe(results.length);
}

test.each(PARTS)('deleting each %s Pod in turn fails no request', (part) =>
  underLoad(part, async () => {
    // The leader goes first, so that each deletion is a handover.
    const leading = await leader();
    for (const pod of (await podsOf(part)).sort((a, b) => (b === leading) - (a === leading))) {
      await kubectl('delete', 'pod', pod, '-n', SYSTEM);
      expect(await leader()).not.toBe(pod);
      await kubectl('rollout', 'status', `deployment/agones-${part}`, '-n', SYSTEM);
    }
  }),
);

test('a key and a waiting request outlast a change of leader', async () => {
  await addDevServers('keyed', 2);
  const allocate = await connectMatchmaker(await nodePortOf('agones-allocator'));
  const ask = (group, annotations) =>
    allocate({ gameServerSelectors: [{ matchLabels: { group } }], metadata: { annotations } });
  const keyed = async () => (await ask('keyed', { 'regatta.dev/idempotency-key': 'match-1' })).response.gameServerName;
  const waiting = ask('late', { 'regatta.dev/wait': '60s' });
  const first = await keyed();

  await kubectl('delete', 'pod', await leader(), '-n', SYSTEM);
  expect(await keyed()).toBe(first);
  await send('create', aDevServer('late', 0));
  expect(await waiting).toMatchObject({ code: 0, response: { gameServerName: 'late-0' } });
  await kubectl('rollout', 'status', 'deployment/agones-controller', '-n', SYSTEM);
});

const certificates = () =>
  Promise.all([
    ...['agones-cert', 'agones-controller-link', 'allocator-tls', 'allocator-tls-ca', 'allocator-client-ca'].map(
      (name) => readSecret(name),
    ),
    readSecret('allocator-client.default', GAMES),
  ]);

test('an upgrade that replaces every Pod fails no request, ends no match and keeps every certificate', async () => {
  const before = await certificates();
  const oldPods = (await Promise.all(PARTS.map(podsOf))).flat().map((name) => `pod/${name}`);
  await underLoad('upgrade', async () => {
    await installOrUpgrade(CLEANING, ...SECOND_RELEASE);
    await kubectl('wait', '--for=delete', '--timeout=1m', '-n', SYSTEM, ...oldPods);
  });
  expect(await certificates()).toEqual(before);
  await expectMatchToGoOn(match, 'upgraded');
});

test('a replaced certificate and a revoked client outlast an upgrade', async () => {
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority('studio', validity);
  const { cert, key } = await issueCertificate(authority, { commonName: 'own', names: ['own.example.com'] }, validity);
  const replace = async (name, stringData) =>
    send('replace', { ...(await get('secret', name, '-n', SYSTEM)), data: {}, stringData }, '-n', SYSTEM);
  await replace('allocator-tls', { 'tls.crt': cert, 'tls.key': key });
  await replace('allocator-client-ca', { 'studio.crt': authority.cert });

  const before = await certificates();
  // This also drops the cleanup, for the test of uninstalling.
  await installOrUpgrade(...SECOND_RELEASE);
  expect(await certificates()).toEqual(before);
});

test('a webhook certificate that is issued again causes no gap', async () => {
  const before = await readSecret('agones-cert');
  await kubectl('delete', 'secret', 'agones-cert', '-n', SYSTEM);
  await installOrUpgrade(...SECOND_RELEASE);
  expect(await readSecret('agones-cert')).not.toEqual(before);
  // A changed bundle makes the API server connect anew, to Pods that have not seen the Secret yet.
  await addDevServers('reissued', 1);
});

test('uninstalling keeps the match, and a new installation takes it over', async () => {
  await uninstall();
  expect((await get('deployments', '-n', SYSTEM)).items).toEqual([]);
  await expectMatchToGoOn(match, 'uninstalled');

  await installOrUpgrade(CLEANING);
  await kubectl('scale', 'fleet', 'harbor', '--replicas=2');
  await expect
    .poll(async () => (await get('fleet', 'harbor')).status)
    .toMatchObject({ readyReplicas: 1, allocatedReplicas: 1 });
  await expectMatchToGoOn(match, 'reinstalled');
});

test('uninstalling with cleanupOnDelete leaves nothing, also when an earlier try removed a CRD', async () => {
  await kubectl('delete', 'crd', 'gameserverallocationpolicies.multicluster.agones.dev');
  await uninstall();
  expect((await get('pods')).items).toEqual([]);
  expect(await tracesOfInstallation()).toEqual([]);
});
