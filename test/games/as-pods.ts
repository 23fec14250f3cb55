// Games without the SDK on the cluster. They share the installation of test/kubernetes/hosting.test.ts.
import { exec } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { aGameSpec, anAllocation, aResource, ask, untilReady } from '../kubernetes/games.ts';
import { get, IMAGE, kubectl, send } from '../kubernetes/installation.ts';
import { askTeeworlds } from './queries.ts';
import { aTeeworldsFleet, layOutTeeworlds, PROGRAM, TEEWORLDS_IMAGE } from './teeworlds-image.ts';

/** It answers as Quake III does, with a player for each "join", and leaves a file for a probe when told to. */
const GAME = `
  let status = '\\xff\\xff\\xff\\xffstatusResponse\\n\\\\sv_maxclients\\\\8\\n';
  const socket = require('node:dgram').createSocket('udp4').on('message', (packet, { port, address }) => {
    if (String(packet) === 'join' && !status.includes('ann')) status += '0 50 "ann"\\n';
    if (String(packet) === 'loaded') require('node:fs').writeFileSync('/dev/shm/loaded', '');
    socket.send(Buffer.from(status, 'latin1'), port, address);
  });
  socket.bind(7654);`;

async function startGame(name: string, annotations: object, probes = {}) {
  const spec = { ...aGameSpec(), health: {} };
  spec.template.spec.containers = [{ name: 'game', image: IMAGE, args: ['-e', GAME], ...probes }];
  await send('create', aResource('GameServer', { name, annotations }, spec));
  onTestFinished(() => kubectl('delete', 'gameserver', name, '--wait=false'));
  const status = async () => (await get('gameserver', name)).status;
  await expect.poll(status).toHaveProperty('address');
  const { address, ports } = await status();
  return { status, tell: (packet: string) => ask(address, ports[0].port, packet) };
}

export function describeGamesWithoutSdk() {
  describe('games without the SDK', () => {
    test.runIf(existsSync(PROGRAM))('Teeworlds answers a query once allocated', async () => {
      const env = { ...process.env, ROOT: layOutTeeworlds() };
      await promisify(exec)(`${process.env.REGATTA_TEST_LOAD_IMAGE} ${TEEWORLDS_IMAGE} "$ROOT" ${PROGRAM}`, { env });
      await send('create', aTeeworldsFleet());
      onTestFinished(() => kubectl('delete', 'fleet', 'teeworlds', '--wait=false'));
      await untilReady('agones.dev/fleet=teeworlds', 2);
      const selectors = [{ matchLabels: { 'agones.dev/fleet': 'teeworlds' } }];
      const { status } = await send('create', anAllocation({ selectors }));
      expect(await askTeeworlds(status.address, status.ports[0].port)).toMatchObject({ name: status.gameServerName });
    });

    test('a query makes a game Ready, and counts its players', async () => {
      const { status, tell } = await startGame('queried', { 'regatta.dev/query': 'protocol-quake3' });
      await tell('join');
      await expect.poll(status).toMatchObject({ state: 'Ready', counters: { 'observed-players': { count: 1 } } });
    });

    test('a game with an exec probe is Ready once that passes, and not when its port opens', async () => {
      const command = ['/usr/local/bin/node', '-e', "fs.statSync('/dev/shm/loaded')"];
      const readinessProbe = { exec: { command }, periodSeconds: 1, timeoutSeconds: 10 };
      const { status, tell } = await startGame('probed', { 'regatta.dev/without-sdk': 'true' }, { readinessProbe });
      await tell('hello');
      await expect.poll(() => kubectl('events', '--for=pod/probed')).toContain('Readiness probe failed');
      expect((await status()).state).toBe('Scheduled');
      await tell('loaded');
      await expect.poll(status).toMatchObject({ state: 'Ready' });
    });
  });
}
