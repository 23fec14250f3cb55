import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { recordFile } from '../../src/adapters/machine/folder.ts';
import { findServer, logsOf, refTo, untilEnded, untilState } from '../support/games.ts';
import { startRegatta } from '../support/regatta.ts';
import { scratchFolder } from '../support/sidecar.ts';

/** Stands in for a player: it builds a signed block when the land is first made, and reads it at every start. */
const BUILDER = `
  local spot = { x = 0, y = 0, z = 0 }
  minetest.register_on_generated(function()
    minetest.set_node(spot, { name = "default:goldblock" })
    minetest.get_meta(spot):set_string("sign", tostring(minetest.get_us_time()))
  end)
  minetest.after(0, minetest.emerge_area, spot, spot, function()
    minetest.log("action", "found " .. minetest.get_node(spot).name .. " " .. minetest.get_meta(spot):get_string("sign"))
  end)`;

const PROTOCOL_ID = '4f457403';
/** Reliable, on channel 0, with the first sequence number, of the control type "set peer id". */
const PEER_ID_ANSWER = new RegExp(`^${PROTOCOL_ID}00010003ffdc0001`);

/** The first packet of a client, which a server answers by giving it a peer id. */
async function knock(port: number): Promise<string> {
  const socket = createSocket('udp4');
  try {
    socket.send(Buffer.from(`${PROTOCOL_ID}00000003ffdc010000`, 'hex'), port, '127.0.0.1');
    for (;;) {
      const answer = (await once(socket, 'message', { signal: AbortSignal.timeout(30_000) }))[0].toString('hex');
      if (PEER_ID_ANSWER.test(answer)) return answer;
    }
  } finally {
    socket.close();
  }
}

const findingsOf = async (regatta) => (await logsOf(regatta, 'island')).match(/found default:goldblock \d+/g) ?? [];

test('the Minetest world answers once allocated, and keeps its port and map through kill -9 of it and of Regatta', async () => {
  const regatta = await startRegatta({ runtime: 'process' });
  onTestFinished(() => regatta.close());
  const world = join(regatta.dataDir, 'worlds/default/island/world');
  mkdirSync(join(world, 'worldmods/builder'), { recursive: true });
  writeFileSync(join(world, 'worldmods/builder/init.lua'), BUILDER);
  expect(await regatta.run(['apply', '-f', 'examples/minetest.yaml'])).toMatchObject({ code: 0, stderr: '' });
  await untilState(regatta, 'island', 'Ready');
  const allocate = () => regatta.allocate({ gameServerSelectors: [{ matchLabels: { world: 'island' } }] });
  const [{ port }] = (await allocate()).body.ports;

  const findings = () => findingsOf(regatta);
  async function expectRun(restarts: number) {
    await expect.poll(findings).toHaveLength(restarts + 1);
    const { metadata, status } = await untilState(regatta, 'island', 'Allocated');
    expect([Number(metadata.annotations['regatta.dev/restarts'] ?? 0), status.ports[0].port]).toEqual([restarts, port]);
    expect(new Set(await findings()).size).toBe(1);
    expect(await knock(port)).toMatch(PEER_ID_ANSWER);
    expect((await allocate()).status).toBe(429);
  }
  async function killGame() {
    const [{ pid }] = JSON.parse(readFileSync(recordFile(regatta.dataDir, refTo('island')), 'utf8')).leaders;
    process.kill(pid, 'SIGKILL');
    await untilEnded([pid]);
  }

  await expectRun(0);
  // Minetest saves every five seconds, in one transaction. An empty map is 12 KiB.
  const map = join(world, 'map.sqlite');
  await expect.poll(() => statSync(map).size > 12 * 1024 && !existsSync(`${map}-journal`)).toBe(true);
  await killGame();
  await expectRun(1);
  expect((await findServer(regatta, 'island')).metadata.annotations['regatta.dev/restart-cause']).toContain('SIGKILL');

  await regatta.kill();
  expect(await knock(port)).toMatch(PEER_ID_ANSWER);
  await regatta.start();
  await expectRun(1);

  await regatta.kill();
  await killGame();
  await regatta.start();
  await expectRun(2);
});

/** Makes an image of this machine's Minetest, on the engine that .ci/with-engine gives. */
function importMinetest(image: string): void {
  const { DOCKER_HOST } = process.env;
  expect(DOCKER_HOST, 'run this under .ci/with-engine').toBeDefined();
  const [root, program] = [join(scratchFolder(), 'root'), '/usr/lib/minetest/minetestserver'];
  const libraries = execFileSync('ldd', [program], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g);
  const data = ['builtin', 'games/minetest_game'].map((folder) => `/usr/share/games/minetest/${folder}`);
  for (const path of [program, ...libraries, ...data])
    cpSync(path, join(root, path), { dereference: true, recursive: true });
  const archive = execFileSync('tar', ['-c', '-C', root, '.'], { maxBuffer: 512 << 20 });
  execFileSync('podman', ['--url', DOCKER_HOST, 'import', '--quiet', '-', image], { input: archive });
}

test('as a container, it reads its port from its file, and keeps its map through a restart and down', async () => {
  const [config, world] = parseAllDocuments(readFileSync('examples/minetest.yaml', 'utf8')).map((each) => each.toJS());
  const [game] = world.spec.template.spec.containers;
  game.image = 'localhost/minetest:test';
  importMinetest(game.image);
  // Not Minetest's usual port, so only the file can have told it.
  world.spec.ports[0].containerPort = 7654;
  config.data['init.lua'] = BUILDER;
  game.volumeMounts.push({ name: 'config', mountPath: '/regatta/world/worldmods/builder' });
  const regatta = await startRegatta({ runtime: 'container', files: [config, world] });
  onTestFinished(() => regatta.close());
  await untilState(regatta, 'island', 'Ready');
  const [{ port }] = (await regatta.allocate({ gameServerSelectors: [{ matchLabels: { world: 'island' } }] })).body
    .ports;
  /** Returns what the game found in that run. */
  async function expectRun(restarts: number) {
    const restartsOf = async () => (await findServer(regatta, 'island')).metadata.annotations['regatta.dev/restarts'];
    await expect.poll(async () => Number((await restartsOf()) ?? 0)).toBe(restarts);
    await untilState(regatta, 'island', 'Allocated');
    expect(await knock(port)).toMatch(PEER_ID_ANSWER);
    await expect.poll(async () => (await logsOf(regatta, 'island')).split('listening on').at(-1)).toContain('found');
    return (await findingsOf(regatta)).at(-1);
  }

  const built = await expectRun(0);
  expect(built).toContain('goldblock');
  expect(await regatta.run(['rollout', 'restart', 'island', '--force'])).toMatchObject({ code: 0 });
  expect(await expectRun(1)).toBe(built);
  expect(await regatta.run(['down', '--force'])).toMatchObject({ code: 0 });
  await regatta.start();
  expect(await expectRun(2)).toBe(built);
});
