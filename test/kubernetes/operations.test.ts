// One installation's life, in order, with one match that must outlast all of it.
import { beforeAll, expect, test } from 'vitest';
import { issueAuthority, issueCertificate } from '../../src/adapters/pki/issue.ts';
import { aDevServer, addDevServers, connectMatchmaker, expectMatchToGoOn, nodePortOf, startMatch } from './games.ts';
import {
  certificates,
  GAMES,
  get,
  installOrUpgrade,
  kubectl,
  leader,
  podsOf,
  readSecret,
  run,
  SYSTEM,
  send,
  tracesOfInstallation,
  uninstall,
  useInstallation,
} from './installation.ts';
import { underLoad } from './seats.ts';

const CLEANING = 'agones.crds.cleanupOnDelete=true';
const PARTS = ['controller', 'extensions', 'allocator', 'ping'];
/** Changes every Pod template. */
const SECOND_RELEASE = PARTS.map((part) => `agones.${part}.annotations.release=two`);
let match;

useInstallation();

beforeAll(async () => {
  match = await startMatch();
});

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
  await expect.poll(() => readSecret('agones-cert').catch(() => before)).not.toEqual(before);
  await addDevServers('reissued', 1);
});

const tryDeletingNamespace = () => run('sh', ['-c', `kubectl delete namespace ${GAMES} --dry-run=server 2>&1`]);

test('uninstalling keeps the match, and a new installation takes it over', async () => {
  expect(await tryDeletingNamespace()).not.toContain('Warning');
  await uninstall();
  expect((await get('deployments', '-n', SYSTEM)).items).toEqual([]);
  await expectMatchToGoOn(match, 'uninstalled');

  // Deleting the namespace would now hang, so kubectl prints the way out.
  const [, wayOut] = /run: (kubectl .*)/.exec(await tryDeletingNamespace());
  await kubectl('delete', 'gameserver', 'reissued-0', '--wait=false');
  await run('sh', ['-c', wayOut.replace('get gameservers', 'get gameservers -l group')]);
  expect(await kubectl('get', 'gameserver', 'reissued-0', '--ignore-not-found')).toBe('');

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
  expect((await get('secrets', '-A', '-l', 'release=agones')).items).toEqual([]);
  expect(await tracesOfInstallation()).toEqual([]);
});
