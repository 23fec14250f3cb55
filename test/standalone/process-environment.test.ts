import { execFileSync } from 'node:child_process';
import { chmodSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { logFolder, recordFile } from '../../src/adapters/machine/folder.ts';
import { SECRETS } from '../../src/domain/kinds.ts';
import { createPuppet, eventsAbout, logsOf, pidsOf, refTo, startPuppet, tell, untilState } from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';

let regatta;
beforeAll(async () => {
  regatta = await startRegatta({
    runtime: 'process',
    flags: ['--log-level', 'debug'],
    env: { OPERATORS_OWN: 'private' },
  });
});
afterAll(() => regatta?.close());

const create = (name, spec) => createPuppet(regatta, name, spec);
const createSecret = (name, value) =>
  regatta.store.create(SECRETS, {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: refTo(name),
    data: { key: btoa(value) },
  });
const fromSecret = (name, optional = false) => ({ secretKeyRef: { name, key: 'key', optional } });

test('a game waits for its Secret, then gets the stated environment and nothing else', async () => {
  const password = 'pa$$word $(HOME)';
  const env = [
    { name: 'SERVER', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    { name: 'PASSWORD', valueFrom: fromSecret('login') },
    { name: 'ABSENT', valueFrom: fromSecret('nothing', true) },
    { name: 'game.title', value: '$(SERVER) $$(SERVER)' },
    { name: 'AGONES_SDK_HTTP_PORT', value: '1' },
  ];
  await create('vars', {
    sdkServer: { logLevel: 'Debug' },
    flags: ['$(SERVER)', 'two words; $HOME'],
    game: { env, workingDir: regatta.folder },
  });
  await expect.poll(() => eventsAbout(regatta, 'vars')).toContain('Secret default/login');
  await createSecret('login', password);

  const server = await untilState(regatta, 'vars', 'Ready');
  const game = await tell(server, 'describe');
  expect(game).toMatchObject({ cwd: regatta.folder, flags: ['vars', 'two words; $HOME'] });
  // macOS adds this one to every process.
  const { __CF_USER_TEXT_ENCODING: _, ...given } = game.env;
  const some = expect.any(String);
  expect(given).toEqual({
    ...{ PATH: process.env.PATH, HOME: some, TMPDIR: some, LANG: some, REGATTA_RUN_ID: some },
    ...{ AGONES_SDK_GRPC_PORT: some, AGONES_SDK_HTTP_PORT: expect.stringMatching(/^\d{4,5}$/) },
    ...{ REGATTA_SERVER_NAME: 'vars', REGATTA_SERVER_DIR: some },
    REGATTA_PORT_GAME: String(server.status.ports[0].port),
    ...{ SERVER: 'vars', PASSWORD: password, 'game.title': 'vars $(SERVER)' },
  });

  const show = (field, pid) => execFileSync('ps', ['-ww', '-o', `${field}=`, '-p', pid], { encoding: 'utf8' }).trim();
  expect(show('pgid', game.pid)).toBe(String(game.pid));
  expect(show('command', game.sidecarPid)).toMatch(/node( --[\w=-]+)+ \/.*process-sidecar\.cjs default\/vars$/);
  expect(readFileSync(recordFile(regatta.dataDir, server.metadata), 'utf8')).not.toContain('word');
  const sidecarLog = readFileSync(join(logFolder(regatta.dataDir, server.metadata), 'sidecar-0.log'), 'utf8');
  expect(sidecarLog).toContain('Started a process');
  const shown = [sidecarLog, regatta.up.output.stderr, await eventsAbout(regatta, 'vars', 'Normal')].join();
  const tokenStart = Buffer.from(`default/vars/${server.metadata.uid}`).toString('base64url');
  for (const secret of ['pa$$word', btoa(password), tokenStart, 'PRIVATE KEY']) expect(shown).not.toContain(secret);
});

test.skipIf(process.platform !== 'linux')('a file that was open when Regatta was started reaches no game', async () => {
  const file = regatta.file('', 'left-open');
  await regatta.restart({ descriptors: { 200: openSync(file, 'r') } });
  const openFilesOf = (pid) => execFileSync('sh', ['-c', `ls -l /proc/${pid}/fd; true`], { encoding: 'utf8' });
  expect(openFilesOf(regatta.up.child.pid)).toContain(file);
  for (const pid of await pidsOf(await startPuppet(regatta, 'heir'))) expect(openFilesOf(pid)).not.toContain(file);
});

test('a secret value that no process can take is refused without being shown', async () => {
  await createSecret('binary', 'hidden\0bytes');
  await create('nul', { game: { env: [{ name: 'KEY', valueFrom: fromSecret('binary') }] } });
  const why = (await untilState(regatta, 'nul', 'Error')).metadata.annotations['regatta.dev/failure'];
  expect(why).toContain('NUL byte');
  expect(why).not.toContain('hidden');
});

test('a manifest that no process can honour is refused when applied, with the field and the remedy', async () => {
  const apply = (fleet) => regatta.run(['apply', '-f', regatta.file(fleet)]);
  const { code, stderr } = await apply(aFleet());
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/^[^\n]*template\.spec\.containers\[0\]\.command: [^\n]*--runtime container[^\n]*\n$/);
  const template = { spec: { containers: [{ name: 'game', image: 'unused', command: ['game'] }] } };
  expect((await apply(aFleet({ server: { template } }))).stderr).toContain('$(REGATTA_PORT_DEFAULT)');
});

describe.skipIf(process.getuid() !== 0)('as another user', () => {
  const nobody = () => execFileSync('id', ['-u', 'nobody'], { encoding: 'utf8' }).trim();

  beforeAll(async () => {
    // Only the data folder's own mode may be what keeps a game out.
    chmodSync(regatta.folder, 0o755);
    await regatta.restart({ flags: ['--game-user', 'nobody'] });
  });

  test.each([
    { name: 'game-user', securityContext: {}, user: nobody },
    { name: 'run-as', securityContext: { runAsUser: 4242, runAsGroup: 4243 }, user: () => '4242', groups: '4243' },
  ])(
    '$name: a game can read nothing in the data folder',
    async ({ name, securityContext, user, groups = '[1-9]\\d*' }) => {
      const paths = readdirSync(regatta.dataDir, { recursive: true }).map((file) => join(regatta.dataDir, file));
      const script = 'id -u; id -G; for path; do test -r "$path" && echo "$path"; done >>/dev/stdout; exit 1';
      const visible = regatta.file('', `${name}.txt`);
      chmodSync(visible, 0o644);
      const game = { command: ['sh', '-c', script, 'sh'], args: [regatta.dataDir, ...paths, visible], workingDir: '/' };
      await create(name, { ports: [], game, pod: { securityContext } });
      await expect
        .poll(() => logsOf(regatta, name))
        .toMatch(new RegExp(`^${user()}\n${groups}\n${visible}\nregatta: `));
    },
  );

  test('a manifest cannot ask for root', async () => {
    await create('rooted', { game: { securityContext: { runAsUser: 0 } } });
    await untilState(regatta, 'rooted', 'Error');
    await expect.poll(() => eventsAbout(regatta, 'rooted')).toContain('--game-user');
  });
});
