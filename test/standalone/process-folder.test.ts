import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CONFIG_MAPS, GAME_SERVERS, SECRETS } from '../../src/domain/kinds.ts';
import { aPuppet, createPuppet, eventsAbout, logsOf, refTo, tell, untilState } from '../support/games.ts';
import { aGameServer } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';

let regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'process' });
});
afterAll(() => regatta?.close());

const store = (kind, name, data) =>
  regatta.store.create(kind, { apiVersion: 'v1', kind: kind.kind, metadata: refTo(name), data });

test('a game waits for its files, finds its port and name in them, and its folder ends with it', async () => {
  const volumes = [
    { name: 'config', configMap: { name: 'rules' } },
    { name: 'keys', secret: { secretName: 'keys' } },
  ];
  const volumeMounts = [
    { name: 'config', mountPath: '/regatta/etc/game' },
    { name: 'keys', mountPath: '/regatta/rcon.txt', subPath: 'rcon' },
  ];
  const spec = aPuppet({ game: { volumeMounts, workingDir: '/regatta' }, pod: { volumes } });
  spec.template.metadata = { annotations: { 'regatta.dev/expand': 'config' } };
  await store(SECRETS, 'keys', { rcon: btoa('pa$$ $(HOME)') });
  await regatta.store.create(GAME_SERVERS, aGameServer({ name: 'stock', spec }));
  await expect.poll(() => eventsAbout(regatta, 'stock')).toContain('Volume config needs ConfigMap default/rules');
  await store(CONFIG_MAPS, 'rules', { 'game.cfg': 'höhe $(REGATTA_SERVER_NAME):$(REGATTA_PORT_GAME) $(OTHER)\r\n' });

  const server = await untilState(regatta, 'stock', 'Ready');
  const { cwd, env } = await tell(server, 'describe');
  expect(cwd).toBe(env.REGATTA_SERVER_DIR);
  expect(['etc/game/game.cfg', 'rcon.txt'].map((path) => readFileSync(join(cwd, path), 'utf8'))).toEqual([
    `höhe stock:${server.status.ports[0].port} $(OTHER)\r\n`,
    'pa$$ $(HOME)',
  ]);
  await regatta.restart();
  expect(existsSync(join(cwd, 'rcon.txt'))).toBe(true);
  await regatta.store.delete(GAME_SERVERS, refTo('stock'));
  await expect.poll(() => readdirSync(join(regatta.dataDir, 'server-files'))).toEqual([]);
});

test("a mount never replaces a world's own files", async () => {
  await store(CONFIG_MAPS, 'empty', {});
  const world = (mountPath) => {
    const game = { volumeMounts: [{ name: 'config', mountPath }] };
    const spec = aPuppet({ game, pod: { volumes: [{ name: 'config', configMap: { name: 'empty' } }] } });
    const metadata = { name: 'keep', annotations: { 'regatta.dev/restart': 'always' } };
    return regatta.file({ ...aGameServer({ spec }), metadata });
  };
  await regatta.run(['apply', '-f', world('/regatta/config')]);
  const { env } = await tell(await untilState(regatta, 'keep', 'Ready'), 'describe');
  writeFileSync(join(env.REGATTA_SERVER_DIR, 'map'), 'castle');
  await regatta.run(['apply', '-f', world('/regatta/map')]);
  await regatta.run(['rollout', 'restart', 'keep']);
  await expect.poll(() => eventsAbout(regatta, 'keep')).toContain('in the way of a mount');
  expect(readFileSync(join(env.REGATTA_SERVER_DIR, 'map'), 'utf8')).toBe('castle');
  await regatta.run(['delete', 'gs', 'keep']);
});

test.skipIf(process.getuid() !== 0)('a game of another user has its folder, and nothing else', async () => {
  chmodSync(regatta.folder, 0o755);
  await store(SECRETS, 'own', { key: btoa('mine\n') });
  const script = `cat own/key; echo made > made; cat made; for path; do test -r "$path" && echo "$path"; done; exit 1`;
  const paths = readdirSync(regatta.dataDir, { recursive: true }).map((file) => join(regatta.dataDir, file));
  const game = {
    ...{ command: ['sh', '-c', script, 'sh'], args: [regatta.dataDir, ...paths], workingDir: '/regatta' },
    volumeMounts: [{ name: 'own', mountPath: '/regatta/own' }],
    securityContext: { runAsUser: 4242 },
  };
  const volumes = [{ name: 'own', secret: { secretName: 'own', defaultMode: 0o400 } }];
  await createPuppet(regatta, 'other', { ports: [], game, pod: { volumes } });
  await expect.poll(() => logsOf(regatta, 'other')).toMatch(/^mine\nmade\nregatta: /);
});

const hog = (mebibytes) => `globalThis.kept = Buffer.alloc(${mebibytes} << 20, 1); setInterval(() => {}, 1000)`;

test.skipIf(process.platform !== 'linux')(
  'a game is killed when it and its children pass its memory limit together, and not before',
  async () => {
    const script = `
      const { spawn } = require('node:child_process');
      const start = (detached) => spawn(process.execPath, ['-e', ${JSON.stringify(hog(60))}], { detached });
      start(false);
      setTimeout(() => (console.log('one fits'), start(true)), 1500);`;
    const game = { command: [process.execPath, '-e', script], args: [], resources: { limits: { memory: '120Mi' } } };
    await createPuppet(regatta, 'hog', { ports: [], health: { disabled: true }, game });
    const { annotations } = (await untilState(regatta, 'hog', 'Unhealthy')).metadata;
    expect(annotations['regatta.dev/failure']).toMatch(
      /ran out of memory.*1\d\d MiB.*resources.limits.memory.*120 MiB/,
    );
    expect(await logsOf(regatta, 'hog')).toContain('one fits');
  },
);
