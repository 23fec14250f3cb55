import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { spawnRegatta } from '../support/regatta.ts';
import { kubeconfigFor } from './accounts.ts';
import { aFleet, aGameSpec, aResource, askGame, serversOf } from './games.ts';
import { ELSEWHERE, GAMES, get, kubectl, send, useInstallation } from './installation.ts';

useInstallation();

const spawn = (line: string, { namespace = GAMES, kubeconfig = process.env.KUBECONFIG } = {}) =>
  spawnRegatta([...line.split(' '), '-n', namespace, '--kubeconfig', kubeconfig]);
const regatta = (line: string, options = {}) => spawn(line, options).ended;

/** A kubeconfig for someone who may read servers and why they failed, and no logs. */
const asOnlooker = () =>
  kubeconfigFor('onlooker', { 'get,list': 'events,gameservers.agones.dev,gameserverfailures.regatta.dev' });

test('a build that crashes is reported, leaves its last lines behind, and is undone', async () => {
  await send('apply', aFleet('harbor', 1));
  expect(await regatta('rollout status harbor')).toMatchObject({ code: 0 });
  expect((await regatta('allocate harbor --explain')).stdout).toMatch(/1 of 1 can be taken.*\n.*would be allocated/);

  const crashing = aGameSpec();
  crashing.template.spec.containers[0].args = ['-e', 'console.log("no such map"); process.exitCode = 7'];
  await send('apply', aFleet('harbor', 1, crashing));
  expect(await regatta('rollout status harbor')).toMatchObject({ code: 7, stderr: expect.stringContaining('code 7') });
  await expect.poll(async () => (await get('gameserverlogs')).items).not.toEqual([]);
  expect((await regatta('rollout history harbor')).stdout).toMatch(/\n1 .*\n2 \(current\) /);
  expect((await regatta('rollout undo harbor')).stdout).toContain('rolled back to revision 1');
  expect(await regatta('rollout status harbor')).toMatchObject({ code: 0 });

  const { name } = (await get('gameserverlogs')).items[0].metadata;
  await expect.poll(async () => (await serversOf('agones.dev/fleet=harbor')).length).toBe(1);
  expect((await regatta('describe fleet harbor')).stdout).toMatch(new RegExp(`Recent failures:.*${name}`, 's'));
  expect((await regatta(`logs ${name}`)).stdout).toBe('no such map\n');

  const kubeconfig = await asOnlooker();
  const described = await regatta(`describe gs ${name}`, { kubeconfig });
  expect(described.stdout).toMatch(/\(gone\).*exited with code 7.*Events:.*Unhealthy/s);
  expect(described.stdout).not.toContain('no such map');
  expect(await regatta(`logs ${name}`, { kubeconfig })).toMatchObject({ code: 1, stdout: '' });
  expect((await regatta('doctor', { kubeconfig })).stdout).toMatch(/skipped +builds: your rights do not allow/);

  await kubectl('delete', 'fleet', 'harbor');
  await expect.poll(async () => (await get('fleetrevisions')).items).toEqual([]);
});

test('a match is followed to its end, and neither scale nor delete ends it', async () => {
  await send('apply', aFleet('cove', 2));
  expect(await regatta('rollout status cove')).toMatchObject({ code: 0 });
  const { status } = JSON.parse((await regatta('allocate cove -o json')).stdout);
  const following = spawn(`logs -f ${status.gameServerName}`);
  onTestFinished(() => void following.child.kill());
  await expect.poll(() => following.output.stdout).toContain('waiting for players');

  expect(await regatta('scale cove --replicas 0')).toMatchObject({ code: 0 });
  await expect.poll(async () => (await serversOf('agones.dev/fleet=cove')).length).toBe(1);
  expect(await regatta('delete fleet cove')).toMatchObject({ code: 5 });
  expect((await regatta('delete fleet cvoe')).stderr).toContain('Did you mean cove?');
  await askGame(status, 'exit 0');
  expect(await following.ended).toMatchObject({ code: 0, stderr: '' });
  await expect.poll(async () => (await regatta('delete fleet cove')).code).toBe(0);
});

test("doctor passes a game namespace, and finds one without the SDK's account or its rights", async () => {
  expect((await regatta('doctor --strict')).stdout).toMatch(/^(ok .*\n)+$/);
  expect(await regatta('doctor', { namespace: ELSEWHERE })).toMatchObject({
    code: 7,
    stdout: expect.stringMatching(/no service account agones-sdk, .*\n +Fix: .*gameservers.namespaces/),
  });
  await kubectl('-n', ELSEWHERE, 'create', 'serviceaccount', 'agones-sdk');
  const [, fix] = /may not list, watch, patch .*\n +Fix: kubectl (.*)/.exec(
    (await regatta('doctor', { namespace: ELSEWHERE })).stdout,
  );
  await kubectl(...fix.split(' '));
  await expect.poll(async () => (await regatta('doctor', { namespace: ELSEWHERE })).code).toBe(0);
});

test('an image that is not there is named by rollout status, describe and doctor', async () => {
  const spec = aGameSpec();
  Object.assign(spec.template.spec.containers[0], { image: 'localhost/absent:1', imagePullPolicy: 'Never' });
  await send('apply', aFleet('misnamed', 1, spec));
  const waiting = spawn('rollout status misnamed');
  onTestFinished(() => void waiting.child.kill());
  await expect.poll(() => waiting.output.stderr).toMatch(/"game" cannot start.*absent:1/);
  expect((await regatta('describe gs -l agones.dev/fleet=misnamed')).stdout).toMatch(/Warning .*absent:1/);
  // The Fleet's verdict waits a few seconds for another try.
  const diagnosis = async () => (await regatta('doctor')).stdout;
  await expect.poll(diagnosis).toMatch(/problem +builds: Fleet \S+misnamed: .*absent:1.*name and tag/);
  expect(await diagnosis()).toMatch(/1 server cannot start.*absent:1/);
  await kubectl('delete', 'fleet', 'misnamed');
});

test('doctor finds servers for which no node has the port', async () => {
  const ports = [{ name: 'game', portPolicy: 'Static', containerPort: 7654, hostPort: 6999 }];
  await send('apply', aFleet('cramped', (await get('nodes')).items.length + 1, { ...aGameSpec(), ports }));
  await expect.poll(async () => (await regatta('doctor')).stdout).toMatch(/problem +ports: no node has the host ports/);
});

test('a world keeps its port, its storage and its allocation through a crash, and takes a new build', async () => {
  const disk = mkdtempSync(join(tmpdir(), 'regatta-world-'));
  chmodSync(disk, 0o777);
  const storage = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const core = (kind, fields) => send('apply', { apiVersion: 'v1', kind, metadata: { name: 'island' }, ...fields });
  await core('PersistentVolume', { spec: { ...storage, capacity: { storage: '1Mi' }, hostPath: { path: disk } } });
  await core('PersistentVolumeClaim', {
    spec: { ...storage, volumeName: 'island', resources: { requests: { storage: '1Mi' } } },
  });
  await core('ConfigMap', { data: { title: '$(REGATTA_SERVER_NAME):$(REGATTA_PORT_GAME):$(BUILD)' } });
  onTestFinished(async () => {
    await kubectl('delete', 'gs/island', 'pvc/island', 'pv/island');
    rmSync(disk, { recursive: true });
  });

  const aWorld = (build) => {
    const spec = aGameSpec();
    const [game] = spec.template.spec.containers;
    const diary = `
      const [fs, folder] = [require('node:fs'), process.env.REGATTA_SERVER_DIR];
      fs.appendFileSync(folder + '/diary', fs.readFileSync(folder + '/config/title') + ' ');
      console.log('diary:', fs.readFileSync(folder + '/diary', 'utf8'));`;
    game.args[1] += diary;
    game.env = [{ name: 'BUILD', value: build }];
    game.volumeMounts = [{ name: 'config', mountPath: '/regatta/config' }];
    spec.template.spec.volumes = [{ name: 'config', configMap: { name: 'island', defaultMode: 0o400 } }];
    spec.template.metadata = { annotations: { 'regatta.dev/expand': 'config' } };
    const metadata = { name: 'island', labels: { world: 'island' }, annotations: { 'regatta.dev/restart': 'always' } };
    return aResource('GameServer', metadata, spec);
  };
  await send('apply', aWorld('one'));
  expect(await regatta('rollout status island')).toMatchObject({ code: 0 });
  const match = JSON.parse((await regatta('allocate -l world=island -o json')).stdout).status;

  await askGame(match, 'exit 3');
  await expect
    .poll(() => get('gs', 'island'))
    .toMatchObject({
      metadata: {
        annotations: { 'regatta.dev/restarts': '1', 'regatta.dev/restart-cause': expect.stringContaining('code 3') },
      },
      status: { state: 'Allocated' },
    });
  const [record] = /island-\w+-0/.exec((await regatta('get gameserverfailures')).stdout);
  expect((await regatta(`logs ${record}`)).stdout).toContain('diary: island:7654:one');

  await send('apply', aWorld('two'));
  expect(await regatta('rollout restart island --force')).toMatchObject({ code: 0 });
  expect(await regatta('rollout status island')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Allocated, after 2 restarts'),
  });
  expect(await askGame(match, 'hello')).toBe('island hello');
  expect((await regatta('logs island')).stdout).toContain('diary: island:7654:one island:7654:one island:7654:two');
});
