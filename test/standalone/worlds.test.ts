import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { aPuppet, findServer, logsOf, pidsOf, refTo, serversOf, tell, untilReady } from '../support/games.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';

let shared;
beforeAll(async () => {
  shared = await startRegatta({ runtime: 'process' });
});
afterAll(() => shared?.close());

const aWorld = (name, spec = aPuppet()) => ({
  ...aGameServer({ name, spec }),
  metadata: { name, labels: { world: name }, annotations: { 'regatta.dev/restart': 'always' } },
});

async function run(regatta, command) {
  const { code, stdout, stderr } = await regatta.run(command.split(' '));
  expect(code, stderr).toBe(0);
  return stdout + stderr;
}

const allocate = (regatta, world) => regatta.allocate({ gameServerSelectors: [{ matchLabels: { world } }] });

async function untilRun(regatta, name, restarts, state) {
  const summary = async () => {
    const { metadata, status } = await findServer(regatta, name);
    return [Number(metadata.annotations['regatta.dev/restarts'] ?? 0), status.state];
  };
  await expect.poll(summary).toEqual([restarts, state]);
  return findServer(regatta, name);
}

async function start(regatta, world) {
  await run(regatta, `apply -f ${regatta.file(world)}`);
  return untilRun(regatta, world.metadata.name, 0, 'Ready');
}

const mapOf = async (world) => join((await tell(world, 'describe')).env.REGATTA_SERVER_DIR, 'map');

const quickHealth = { initialDelaySeconds: 1, periodSeconds: 3, failureThreshold: 1 };

test.each([
  { name: 'crash', command: ['exit', 3], cause: /exited with code 3/ },
  { name: 'clean-exit', command: ['exit', 0], cause: /shut down/ },
  { name: 'shutdown', command: ['sdk', '/shutdown'], cause: /shut down/ },
  { name: 'silence', command: ['mute'], cause: /health/i, health: quickHealth },
])('after a $name, an Allocated world is back as it was, and is never on offer', async (row) => {
  const { name, command, cause, health } = row;
  const first = await start(shared, aWorld(name, aPuppet({ health })));
  const map = await mapOf(first);
  writeFileSync(map, 'castle');
  await tell(first, 'print', 'last words');
  expect((await allocate(shared, name)).status).toBe(200);

  const watching = shared.spawn(['get', 'gs', name, '-w']);
  onTestFinished(() => void watching.child.kill());
  await expect.poll(() => watching.output.stdout).toContain('Allocated');
  await tell(first, ...command);
  const second = await untilRun(shared, name, 1, 'Allocated');
  await expect.poll(() => watching.output.stdout).toMatch(/Creating.*Allocated/s);
  expect(watching.output.stdout).not.toMatch(/ Ready /);
  expect([second.metadata.uid, second.status.ports]).toEqual([first.metadata.uid, first.status.ports]);
  expect(second.metadata.annotations['regatta.dev/restart-cause']).toMatch(cause);
  expect(readFileSync(await mapOf(second), 'utf8')).toBe('castle');
  expect(await logsOf(shared, name)).toContain('last words');
  await run(shared, `delete gs ${name} --force`);
});

test('a world that its game gave back returns Ready', async () => {
  const world = await start(shared, aWorld('reused'));
  await allocate(shared, 'reused');
  await tell(world, 'label', 'heard', 'yes');
  await expect
    .poll(async () => (await findServer(shared, 'reused')).metadata.labels)
    .toHaveProperty(['agones.dev/sdk-heard']);
  await tell(world, 'exit', 1, '/ready');
  await untilRun(shared, 'reused', 1, 'Ready');
});

test('a world takes a new build at rollout restart, and keeps the ports that it had', async () => {
  const first = await start(shared, aWorld('built'));
  await allocate(shared, 'built');
  const ports = [
    { name: 'voice', portPolicy: 'Passthrough', protocol: 'TCPUDP' },
    { name: 'game', containerPort: 7000 },
  ];
  const mistaken = await shared.run(['apply', '-f', shared.file(aWorld('built', aPuppet({ game: { command: [] } })))]);
  expect(mistaken.stderr).toContain('containers[0].command');
  const build = shared.file(aWorld('built', aPuppet({ ports, flags: ['two'] })));
  expect(await run(shared, `apply -f ${build}`)).toContain('regatta rollout restart gs/built');
  expect((await tell(first, 'describe')).flags).toEqual([]);

  expect((await shared.run(['rollout', 'restart', 'built'])).stderr).toMatch(/is Allocated.*--force/);
  await run(shared, 'rollout restart built --force');
  await run(shared, 'rollout status gs/built');
  const { status } = await findServer(shared, 'built');
  expect(status.state).toBe('Allocated');
  expect(status.ports.map(({ name }) => name)).toEqual(['voice-tcp', 'game', 'voice-udp']);
  expect(status.ports[1]).toEqual(first.status.ports[0]);
  expect((await tell(first, 'describe')).flags).toEqual(['two']);
});

test('rollout status says why a world does not come back', async () => {
  await start(shared, aWorld('broken'));
  const game = { command: ['sh', '-c', 'exit 7'] };
  await run(shared, `apply -f ${shared.file(aWorld('broken', aPuppet({ game })))}`);
  await run(shared, 'rollout restart gs broken');
  expect(await shared.run(['rollout', 'status', 'broken'])).toMatchObject({
    stderr: expect.stringContaining('code 7'),
  });
  await run(shared, 'delete gs broken');
});

test("a Fleet's restart replaces its idle servers and ends no match", async () => {
  const regatta = await startRegatta({ files: [aFleet({ replicas: 3 })] });
  onTestFinished(() => regatta.close());
  const before = (await untilReady(regatta, 'harbor', 3)).map(({ metadata }) => metadata.name);
  const match = (await regatta.allocate('harbor')).body.gameServerName;
  expect((await regatta.run(['rollout', 'restart', `gs/${match}`])).stderr).toContain('is not a world');
  await run(regatta, 'rollout restart harbor');
  await run(regatta, 'rollout status harbor');
  const survivors = async () =>
    (await serversOf(regatta, 'harbor'))
      .filter(({ metadata }) => before.includes(metadata.name))
      .map(({ metadata, status }) => [metadata.name, status.state]);
  await expect.poll(survivors).toEqual([[match, 'Allocated']]);

  await start(regatta, aWorld('pretend'));
  await allocate(regatta, 'pretend');
  await regatta.store.patch(GAME_SERVERS, refTo('pretend'), {
    type: 'merge',
    body: { status: { state: 'Unhealthy' } },
  });
  await untilRun(regatta, 'pretend', 1, 'Allocated');
});

test('a world and its storage outlast a reboot, down, restore and deletion', async () => {
  const regatta = await startRegatta({ runtime: 'process' });
  onTestFinished(() => regatta.close());
  const first = await start(regatta, aWorld('old'));
  const map = await mapOf(first);
  writeFileSync(map, 'castle');
  const backup = join(regatta.folder, 'backup');
  await run(regatta, `backup ${backup}`);
  await allocate(regatta, 'old');

  const [game, sidecar] = await pidsOf(first);
  await regatta.kill();
  for (const pid of [sidecar, game]) process.kill(pid, 'SIGKILL');
  await regatta.start();
  await untilRun(regatta, 'old', 1, 'Allocated');

  await run(regatta, 'down --force');
  await regatta.start();
  await untilRun(regatta, 'old', 2, 'Allocated');

  // The backup says that it is Ready.
  await regatta.stop();
  await run(regatta, `restore ${backup} --force`);
  await regatta.start();
  expect((await untilRun(regatta, 'old', 1, 'Allocated')).status.ports).toEqual(first.status.ports);

  expect(await run(regatta, 'delete gs old --force')).toContain('storage is kept');
  await expect.poll(() => findServer(regatta, 'old')).toBeUndefined();
  expect(await mapOf(await start(regatta, aWorld('old')))).toBe(map);
  expect(existsSync(map)).toBe(true);
});
