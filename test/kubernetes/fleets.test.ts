// What a cluster does to a Fleet: drains, quotas and limits.
import { expect, onTestFinished, test } from 'vitest';
import { spawnRegatta } from '../support/regatta.ts';
import {
  aFleet,
  aGameSpec,
  askGame,
  connectMatchmaker,
  expectMatchToGoOn,
  nodePortOf,
  serversOf,
  untilReady,
} from './games.ts';
import { GAMES, get, kubectl, send, useInstallation } from './installation.ts';

useInstallation();

const spawn = (line: string) => spawnRegatta([...line.split(' '), '-n', GAMES, '--kubeconfig', process.env.KUBECONFIG]);
const regatta = (line: string) => spawn(line).ended;
const setState = (name, state) =>
  kubectl('patch', 'gameserver', name, '--type=merge', '-p', JSON.stringify({ status: { state } }));

/** A Node with no machine, whose address is never contacted. This plays its kubelet, and the Ready() of its games. */
async function addNode(name) {
  const addresses = [{ type: 'InternalIP', address: '192.0.2.201' }];
  const status = { addresses, capacity: { cpu: '8', memory: '8Gi', pods: '20' } };
  const spec = { taints: [{ key: name, effect: 'NoSchedule' }] };
  await send('create', { apiVersion: 'v1', kind: 'Node', metadata: { name }, spec, status });
  let isRunning = true;
  async function play() {
    while (isRunning) {
      const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
      await kubectl('patch', 'node', name, '--subresource=status', '-p', JSON.stringify({ status: { conditions } }));
      const { items } = await get('gameservers', '--field-selector', `status.nodeName=${name},status.state=Scheduled`);
      for (const { metadata } of items) await setState(metadata.name, 'Ready').catch(() => {});
    }
  }
  const playing = play();
  onTestFinished(async () => {
    isRunning = false;
    await playing;
    await kubectl('delete', 'node', name);
    await kubectl('delete', 'pods', '--force', '--field-selector', `spec.nodeName=${name}`);
  });
}

test('a node is drained under load, with no failed request and no ended match', async () => {
  const IN_FLEET = 'agones.dev/fleet=bay';
  const spec = aGameSpec();
  spec.template.spec.tolerations = [{ key: 'spare', operator: 'Exists' }];
  await send('apply', aFleet('bay', 3, spec));
  await untilReady(IN_FLEET, 3);
  const allocate = await connectMatchmaker(await nodePortOf('agones-allocator'));
  const match = JSON.parse((await regatta('allocate bay -o json')).stdout).status;
  const node = match.nodeName;
  await addNode('spare');
  onTestFinished(async () => {
    await kubectl('delete', 'fleet', 'bay');
    await kubectl('uncordon', node);
  });

  const answers = [];
  let isLoaded = true;
  async function playShortMatches() {
    while (isLoaded) {
      const answer = await allocate({ gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': 'bay' } }] });
      answers.push(answer);
      if (answer.code === 0) await setState(answer.response.gameServerName, 'Ready');
    }
  }
  const load = playShortMatches();
  await expect.poll(() => answers.length).toBeGreaterThan(3);
  expect(await regatta('drain')).toMatchObject({ code: 2 });
  const waiting = spawn(`drain ${node} --wait`);
  onTestFinished(() => void waiting.child.kill());
  const namesOn = async (name) =>
    (await serversOf(IN_FLEET)).flatMap(({ metadata, status }) => (status.nodeName === name ? metadata.name : []));
  await expect.poll(() => namesOn(node)).toEqual([match.gameServerName]);
  const served = answers.length;
  await expect.poll(() => answers.length).toBeGreaterThan(served + 3);
  isLoaded = false;
  await load;
  expect(answers.filter(({ code }) => code !== 0)).toEqual([]);
  const readyOn = async () =>
    (await serversOf(IN_FLEET))
      .filter(({ metadata, status }) => status.state === 'Ready' && !metadata.deletionTimestamp)
      .map(({ status }) => status.nodeName);
  await expect.poll(readyOn).toEqual(['spare', 'spare']);

  const evicting = kubectl(
    'drain',
    node,
    '--force',
    '--delete-emptydir-data',
    '--pod-selector',
    `agones.dev/gameserver=${match.gameServerName}`,
  );
  await expectMatchToGoOn(match, 'draining');
  expect(waiting.child.exitCode).toBeNull();
  await askGame(match, 'exit 0');
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/is drained\n$/) });
  await evicting;
  expect(await regatta(`uncordon ${node}`)).toMatchObject({ code: 0 });
  expect((await get('node', node)).spec.unschedulable).toBeUndefined();
});

test.each([
  { kind: 'ResourceQuota', spec: { hard: { pods: '0' } }, says: /exceeded quota.*Raise the ResourceQuota/s },
  {
    kind: 'LimitRange',
    spec: { limits: [{ type: 'Container', min: { cpu: '50m' } }] },
    says: /agones\.image\.sdk\.cpuRequest/,
  },
])('the advice for a $kind that refuses the Pods names what to change', async ({ kind, spec, says }) => {
  await send('create', { apiVersion: 'v1', kind, metadata: { name: 'tight' }, spec });
  onTestFinished(() => kubectl('delete', 'fleet/refused', `${kind}/tight`));
  await send('apply', aFleet('refused', 1));
  expect(await regatta('rollout status refused')).toMatchObject({ code: 7, stderr: expect.stringMatching(says) });
});

test('Pods that no node takes fail their build, and cost no Ready server', async () => {
  await send('apply', aFleet('picky', 1));
  onTestFinished(() => kubectl('delete', 'fleet', 'picky'));
  await untilReady('agones.dev/fleet=picky', 1);
  const [{ metadata }] = await serversOf('agones.dev/fleet=picky');
  const spec = aGameSpec();
  spec.template.spec.nodeSelector = { pool: 'absent' };
  await send('apply', aFleet('picky', 1, spec));
  await expect
    .poll(async () => (await get('fleet', 'picky')).status)
    .toMatchObject({
      servingReplicas: 1,
      conditions: [{ reason: 'CannotStart', message: expect.stringContaining('affinity/selector') }],
    });
  expect((await get('gameserver', metadata.name)).status.state).toBe('Ready');
});

test('doctor finds a missing disruption budget, gives a fix that works, and finds a missing definition', async () => {
  await send('apply', aFleet('exposed', 0));
  await kubectl('delete', 'pdb', 'agones-gameserver-safe-to-evict-false');
  const [, fix] = /problem +budgets: .*\n +Fix: .*run: kubectl (.*)/.exec((await regatta('doctor')).stdout);
  await kubectl(...fix.split(' '));
  expect((await regatta('doctor')).stdout).toMatch(/ok +budgets/);

  await kubectl('delete', 'crd', 'gameserverlogs.regatta.dev');
  await expect
    .poll(async () => (await regatta('doctor')).stdout)
    .toMatch(/problem +definitions: .*gameserverlogs\.regatta\.dev/);
});
