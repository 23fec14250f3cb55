// From release 0.1.0 to this checkout, with one match that must outlast it.
import { expect, test } from 'vitest';
import { buildRelease } from '../support/release.ts';
import { expectMatchToGoOn, serversOf, startMatch } from './games.ts';
import {
  certificates,
  get,
  installOrUpgrade,
  installRelease,
  kubectl,
  readSecret,
  run,
  SYSTEM,
  useInstallation,
} from './installation.ts';
import { underLoad } from './seats.ts';

const CLEANING = 'agones.crds.cleanupOnDelete=true';

useInstallation({
  async install() {
    const { root, remove } = await buildRelease();
    await installRelease(root, '0.1.0', CLEANING).finally(remove);
  },
});

test('an upgrade from 0.1.0 under load keeps every certificate, ends no match and starts no rollout', async () => {
  const match = await startMatch();
  await kubectl('scale', 'fleet', 'harbor', '--replicas=2');
  await expect.poll(async () => (await get('fleet', 'harbor')).status.readyReplicas).toBe(1);
  const state = async () => ({
    certificates: await certificates(),
    sets: await kubectl('get', 'gameserversets', '-o', 'name'),
    servers: (await serversOf('agones.dev/fleet=harbor')).map(({ metadata, status }) => [metadata.uid, status.state]),
  });
  const before = await state();
  const oldPods = (await kubectl('get', 'pods', '-n', SYSTEM, '-o', 'name')).trim().split('\n');
  await underLoad('upgrade', async () => {
    await installOrUpgrade(CLEANING);
    await kubectl('wait', '--for=delete', '--timeout=1m', '-n', SYSTEM, ...oldPods);
  });
  expect(await state()).toEqual(before);
  // Its sidecar is still that of 0.1.0, and now writes under the policy for games' tokens.
  await expectMatchToGoOn(match, 'upgraded');
  expect(await run('helm', ['get', 'manifest', 'agones', '-n', SYSTEM])).not.toMatch(/^kind: Secret$/m);
});

test('a rollback does not bring back a revoked client', async () => {
  const trustOther = String.raw`agones.allocator.clientCAs.studio\.crt=PEM`;
  const trusted = async () => Object.keys(await readSecret('allocator-client-ca'));
  await installOrUpgrade(CLEANING, trustOther);
  await expect.poll(trusted).toEqual(['allocator-client.default.crt', 'studio.crt']);
  const revoke = '{"data":{"allocator-client.default.crt":null}}';
  await kubectl('patch', 'secret', 'allocator-client-ca', '-n', SYSTEM, '-p', revoke);

  await run('helm', ['rollback', 'agones', '-n', SYSTEM, '--wait']);
  await expect.poll(trusted).toEqual([]);
});
