import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runRegatta } from '../support/regatta.ts';
import { aFleet, aGameSpec, serversOf } from './games.ts';
import { ELSEWHERE, GAMES, get, kubectl, send, useInstallation } from './installation.ts';

useInstallation();

const regatta = (line: string, { namespace = GAMES, kubeconfig = process.env.KUBECONFIG } = {}) =>
  runRegatta([...line.split(' '), '-n', namespace, '--kubeconfig', kubeconfig]);

/** A kubeconfig for someone who may read servers and why they failed, and no logs. */
async function asOnlooker(): Promise<string> {
  await kubectl('create', 'serviceaccount', 'onlooker');
  const resources = 'events,gameservers.agones.dev,gameserverfailures.regatta.dev';
  await kubectl('create', 'role', 'onlooker', '--verb=get,list', `--resource=${resources}`);
  await kubectl('create', 'rolebinding', 'onlooker', '--role=onlooker', `--serviceaccount=${GAMES}:onlooker`);
  const config = JSON.parse(await kubectl('config', 'view', '--minify', '--flatten', '-o', 'json'));
  config.users[0].user = { token: (await kubectl('create', 'token', 'onlooker')).trim() };
  const folder = mkdtempSync(join(tmpdir(), 'regatta-onlooker-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'kubeconfig'), JSON.stringify(config));
  return join(folder, 'kubeconfig');
}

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

test("doctor passes a game namespace, and finds one without the SDK's account or its rights", async () => {
  expect((await regatta('doctor --strict')).stdout).toMatch(/^(ok .*\n){7}$/);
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

test('doctor finds servers for which no node has the port', async () => {
  const ports = [{ name: 'game', portPolicy: 'Static', containerPort: 7654, hostPort: 6999 }];
  await send('apply', aFleet('cramped', (await get('nodes')).items.length + 1, { ...aGameSpec(), ports }));
  await expect.poll(async () => (await regatta('doctor')).stdout).toMatch(/problem +ports: no node has the host ports/);
});
