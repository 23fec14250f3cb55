import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { GAME_SERVERS, NODES } from '../../src/domain/kinds.ts';
import { aPuppet, untilReady, untilState } from '../support/games.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { prepare } from '../support/prepare.ts';

const PUBLIC = ['--address', '203.0.113.7'];

const addressOf = async ({ store }) => (await store.list(NODES)).items[0].status.addresses[0].address;

test('the data folder remembers the flags of a start, until a flag changes them or they are reset', async () => {
  const flags = [...PUBLIC, '--port-range', 'voice=9100-9100', '--metrics-port', '0'];
  const regatta = await prepare({ files: [aFleet({ replicas: 1 })], flags }).start();
  await untilReady(regatta, 'harbor', 1);
  const { gameServerName: name } = (await regatta.allocate('harbor')).body;

  const ports = [{ name: 'voice', containerPort: 1, range: 'voice' }];
  await regatta.restart({ flags: [], files: [aFleet({ name: 'voice', replicas: 1, server: { ports } })] });
  expect((await untilReady(regatta, 'voice', 1))[0].status).toMatchObject({ address: '203.0.113.7' });
  expect((await untilState(regatta, name, 'Allocated')).status.address).toBe('203.0.113.7');
  expect(regatta.up.output.stdout).toMatch(/Metrics:.*Flags: .*--address 203.0.113.7/s);

  await regatta.restart({ flags: ['--address', '203.0.113.8'] });
  await regatta.restart({ flags: [], files: [] });
  expect(regatta.up.output.stdout).toMatch(/games at 203.0.113.8.*Metrics:/s);
  await regatta.restart({ flags: ['--reset-flags'] });
  expect(regatta.up.output.stdout).toMatch(/games at 127.0.0.1/);
  expect(regatta.up.output.stdout).not.toMatch(/Metrics:/);
});

test('a folder that remembers no flags keeps the address that players were given', async () => {
  const regatta = await prepare({ files: [aFleet({ replicas: 1 })], flags: PUBLIC }).start();
  await untilReady(regatta, 'harbor', 1);
  await regatta.stop();
  const file = join(regatta.dataDir, 'settings.json');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), flags: undefined }));
  await regatta.start({ flags: [] });
  expect(regatta.up.output.stdout).toMatch(/games at 203.0.113.7/);
});

describe.runIf(process.platform === 'linux' && process.getuid() === 0)('as root', () => {
  async function uidOfNewGame(regatta, name: string) {
    const game = { command: ['sh', '-c', 'echo uid=$(id -u); sleep 60'] };
    await regatta.store.create(GAME_SERVERS, aGameServer({ name, spec: aPuppet({ game }) }));
    const said = async () => /uid=(\d+)/.exec((await regatta.run(['logs', name])).stdout)?.[1];
    await expect.poll(said).toBeDefined();
    return Number(await said());
  }

  test('games that strangers can reach run as root only after --game-user root', async () => {
    const regatta = prepare({ runtime: 'process', flags: PUBLIC, cwd: '/' });
    await expect(regatta.start()).rejects.toThrow(/ended with 2: .*would run as root.*--game-user root/);

    await regatta.start({ flags: [...PUBLIC, '--game-user', 'nobody'] });
    await regatta.restart({ flags: [] });
    expect(await uidOfNewGame(regatta, 'first')).toBeGreaterThan(0);
    expect(await addressOf(regatta)).toBe('203.0.113.7');

    await regatta.restart({ flags: ['--game-user', 'root'] });
    expect(await uidOfNewGame(regatta, 'second')).toBe(0);
  });
});

test('apply and validate warn of what has no effect on a process, and name what has', async () => {
  const regatta = await prepare({ runtime: 'process' }).start();
  const fleetWith = (server) => regatta.file(aFleet({ server: aPuppet(server) }));
  const apply = (server, ...flags) => regatta.run(['apply', '-f', fleetWith(server), ...flags]);
  expect(await apply({})).toMatchObject({ code: 0, stderr: '' });

  const newImage = { game: { image: 'game:2.0.0' } };
  const runsTheSame = /warning: fleet.agones.dev\/harbor: .*containers\[0\].image: .*`command`.*--runtime container/;
  expect((await apply(newImage, '--dry-run')).stderr).toMatch(runsTheSame);
  expect(await apply(newImage)).toMatchObject({ code: 0, stderr: expect.stringMatching(runsTheSame) });

  const limited = { game: { resources: { limits: { cpu: '1' } } }, sdkServer: { httpPort: 9358 } };
  const validated = await regatta.run(['validate', '--runtime', 'process', fleetWith(limited)]);
  for (const { code, stderr } of [await apply(limited), validated]) {
    expect(code).toBe(0);
    expect(stderr).toMatch(/resources: .*--runtime container/);
    expect(stderr).toMatch(/sdkServer.httpPort: .*\$\(AGONES_SDK_HTTP_PORT\)/);
  }
  expect(validated.stderr).toMatch(/containers\[0\].image: /);
  expect(await regatta.run(['scale', 'harbor', '--replicas', '0'])).toMatchObject({ stderr: '' });
});
