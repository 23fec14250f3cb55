// Builds that cannot serve, as real processes.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FLEETS, GAME_SERVERS } from '../../src/domain/kinds.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';

let regatta: Regatta;
beforeAll(async () => {
  const flags = ['--port-range', 'one=11980-11980', '--port-range', 'two=11981-11982'];
  regatta = await startRegatta({ runtime: 'process', flags });
});
afterAll(() => regatta?.close());

const READY = `fetch('http://127.0.0.1:' + process.env.AGONES_SDK_HTTP_PORT + '/ready', { method: 'POST', body: '{}' })`;
const runs = (script: string, ports = []) => ({
  ports,
  health: { disabled: true },
  template: {
    spec: {
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'game', command: [process.execPath, '-e', script] }],
    },
  },
});
const works = (range = undefined) =>
  runs(`${READY}; setInterval(() => {}, 1000)`, range && [{ name: 'game', range, portPolicy: 'Passthrough' }]);

const run = (line: string) => regatta.run(line.split(' '));
const apply = async (object) =>
  expect(await regatta.run(['apply', '-f', regatta.file(object)])).toMatchObject({ code: 0 });
const statusOf = async (name) => (await regatta.store.get(FLEETS, { namespace: 'default', name })).status;
const readyIn = async (name) =>
  (await regatta.store.list(GAME_SERVERS, { labels: { matchLabels: { 'agones.dev/fleet': name } } })).items
    .filter(({ status }) => status.state === 'Ready')
    .map(({ metadata }) => metadata);

test.concurrent('a build that exits just after Ready fails its rollout, and costs no good server', async ({
  expect,
}) => {
  await apply(aFleet({ name: 'brief', replicas: 1, server: works() }));
  await expect.poll(() => readyIn('brief')).toHaveLength(1);
  const [{ name }] = await readyIn('brief');
  await apply(
    aFleet({
      name: 'brief',
      replicas: 1,
      build: 'two',
      server: runs(`${READY}.then(() => setTimeout(process.exit, 500))`),
    }),
  );
  expect(await run('rollout status brief')).toMatchObject({
    code: 7,
    stderr: expect.stringMatching(/just after they are Ready.*rollout undo brief -n default/s),
  });
  expect((await readyIn('brief')).map((metadata) => metadata.name)).toContain(name);
  await run('delete fleet brief');
});

test.concurrent('a rollout with no port to spare makes room', async ({ expect }) => {
  await apply(aFleet({ name: 'snug', replicas: 1, server: works('one') }));
  await expect.poll(() => readyIn('snug')).toHaveLength(1);
  await apply(aFleet({ name: 'snug', replicas: 1, build: 'two', server: works('one') }));
  await expect.poll(() => readyIn('snug')).toMatchObject([{ labels: { build: 'two' } }]);
});

test.concurrent('a Fleet that is short of ports says how many of its servers can serve, and why', async ({
  expect,
}) => {
  await apply(aFleet({ name: 'cramped', replicas: 8, server: works('two') }));
  await expect
    .poll(() => statusOf('cramped'), { timeout: 40_000 })
    .toMatchObject({
      replicas: 8,
      servingReplicas: 2,
      conditions: [{ reason: 'NoRoom', message: expect.stringContaining('free port in range "two"') }],
    });
});

test.concurrent('doctor names a failed server that no Fleet replaces', async ({ expect }) => {
  await apply(aGameServer({ name: 'alone', spec: runs('process.exit(3)') }));
  await expect
    .poll(async () => (await run('doctor')).stdout)
    .toMatch(/problem +builds: GameServer default\/alone is Unhealthy: .*code 3/);
});
