// Processes that never call the SDK. test/games has real ones.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FLEETS } from '../../src/domain/kinds.ts';
import { findServer, refTo, serversOf, untilState } from '../support/games.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';

const annotations = { 'regatta.dev/without-sdk': 'true' };

/** It answers 200 while the file exists. */
const WEB_GAME = `require('node:http').createServer((_, response) =>
  response.writeHead(require('node:fs').existsSync(process.env.FLAG) ? 200 : 503).end()).listen(process.argv[1])`;

const aSpec = (game, protocol = 'TCP') => ({
  ports: [{ name: 'game', containerPort: 7654, protocol }],
  template: {
    spec: {
      containers: [
        { name: 'game', image: 'unused', command: [process.execPath, '-e', WEB_GAME, '$(REGATTA_PORT_GAME)'], ...game },
      ],
    },
  },
});

let regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'process' });
});
afterAll(() => regatta.close());

async function apply(object) {
  expect(await regatta.run(['apply', '-f', regatta.file(object)])).toMatchObject({ code: 0, stderr: '' });
}

test('a game that never opens its port is a failing build that names the port', async () => {
  const fleet = aFleet({ replicas: 1, server: aSpec({}, 'UDP') });
  fleet.spec.template.metadata = { annotations };
  fleet.metadata.annotations = { 'regatta.dev/startup-timeout': '1s' };
  await apply(fleet);
  const condition = async () => JSON.stringify((await regatta.store.get(FLEETS, refTo('harbor'))).status.conditions);
  await expect.poll(condition).toMatch(/the game has not opened (its )?UDP port/);
  expect((await serversOf(regatta, 'harbor')).map(({ status }) => status.state)).not.toContain('Ready');
});

test.each([
  ['port', {}],
  ['socket', { readinessProbe: { tcpSocket: { port: 7654 } } }],
])('a game is Ready by its %s', async (name, game) => {
  await apply(aGameServer({ name, annotations, spec: aSpec(game) }));
  await untilState(regatta, name, 'Ready');
});

test.each([
  ['http', { httpGet: { port: 7654, path: '/well' } }, 'GET /well answered 503'],
  ['exec', { exec: { command: ['test', '-e', '$(FLAG)'] } }, 'test exited with code 1'],
])('a game is Ready and healthy by its %s probes', async (name, handler, why) => {
  const flag = join(regatta.folder, name);
  const probe = { ...handler, periodSeconds: 1, timeoutSeconds: 20 };
  const game = {
    env: [{ name: 'FLAG', value: flag }],
    startupProbe: { tcpSocket: { port: 7654 }, periodSeconds: 1, failureThreshold: 60 },
    readinessProbe: probe,
    livenessProbe: { ...probe, failureThreshold: 1 },
  };
  writeFileSync(flag, '');
  await apply(aGameServer({ name, annotations, spec: aSpec(game) }));
  await untilState(regatta, name, 'Ready');
  rmSync(flag);
  await untilState(regatta, name, 'Unhealthy');
  expect((await findServer(regatta, name)).metadata.annotations['regatta.dev/failure']).toContain(why);
});
