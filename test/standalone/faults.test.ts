import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FLEETS, GAME_SERVERS } from '../../src/domain/kinds.ts';
import { aPuppet, isRunning, serversOf, stateOf, tell, untilReady } from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { REGATTA, Regatta, type RegattaOptions, ROOT } from '../support/regatta.ts';
import { hasTool } from '../support/tools.ts';

const HARBOR = { namespace: 'default', name: 'harbor' };
const KILLS = Number(process.env.REGATTA_TEST_KILLS ?? 4);

function prepare(options?: RegattaOptions) {
  const regatta = new Regatta(options);
  onTestFinished(() => regatta.close());
  return regatta;
}

const forMatch = (match: string) => ({ metadata: { labels: { match } } });

/** Of each Allocated server, by its name. */
const storedMatches = async (regatta: Regatta) =>
  Object.fromEntries(
    (await serversOf(regatta, 'harbor'))
      .filter(({ status }) => status.state === 'Allocated')
      .map(({ metadata }) => [metadata.name, metadata.labels.match]),
  );

test(`kill -9 under load, ${KILLS} times: every answered allocation is there, and none is doubled`, {
  timeout: KILLS * 30_000,
}, async () => {
  const SERVERS = 300;
  const regatta = await prepare({ files: [aFleet({ replicas: SERVERS })] }).start();
  const shutDown = (name: string) =>
    regatta.store.patch(GAME_SERVERS, { ...HARBOR, name }, { type: 'merge', body: { status: { state: 'Shutdown' } } });
  let requests = 0;
  let answers = 0;
  for (let round = 0; round < KILLS; round++) {
    // The load starts while the last round's servers are still being replaced, so those writes are cut too.
    const answered = new Map<string, string>();
    const unanswered: string[] = [];
    const killAfter = 1 + Math.floor((Math.random() * SERVERS) / 2);
    const ask = (match: string) => regatta.allocate(forMatch(match), { 'idempotency-key': match });
    const note = (match: string, { gameServerName }) => {
      expect(answered.get(gameServerName)).toBeUndefined();
      answered.set(gameServerName, match);
    };
    async function client() {
      for (;;) {
        const match = `m${requests++}`;
        const reply = await ask(match).catch(() => undefined);
        if (!reply) return void unanswered.push(match);
        if (reply.status !== 200) continue;
        note(match, reply.body);
        if (answered.size === killAfter) setTimeout(() => regatta.kill(), Math.random() * 5);
      }
    }
    await Promise.all(Array.from({ length: 16 }, client));
    expect(await regatta.up.ended).toMatchObject({ signal: 'SIGKILL' });

    await regatta.start();
    expect(await storedMatches(regatta)).toMatchObject(Object.fromEntries(answered));
    // A request that got no answer may have landed. Sent again with its key, it must not take a second server.
    for (const match of unanswered) {
      const reply = await ask(match);
      if (reply.status === 200) note(match, reply.body);
    }
    expect(await storedMatches(regatta)).toEqual(Object.fromEntries(answered));
    answers += answered.size;
    await Promise.all([...answered.keys()].map(shutDown));
  }
  await untilReady(regatta, 'harbor', SERVERS);
  if (process.env.REGATTA_TEST_KILLS) console.log(`${answers} allocations were answered, of ${requests} requests`);
});

// A limit on the size of files makes each write fail, as a full or read-only disk does, and takes no special rights.
describe.skipIf(!hasTool('prlimit'))('a disk that takes no more', () => {
  const limitFiles = (pid: number, bytes: number | string) =>
    execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);

  test('refuses, also halfway through a commit, answers only what is stored, and recovers without a restart', async () => {
    const regatta = await prepare({ files: [aFleet({ replicas: 100 })] }).start();
    await untilReady(regatta, 'harbor', 100);
    const answered = {};
    let requests = 0;
    async function ask() {
      const match = `m${requests++}`;
      const reply = await regatta.allocate(forMatch(match));
      if (reply.status === 200) answered[reply.body.gameServerName] = match;
      return reply;
    }
    const refusal = { status: 503, body: { code: 14, message: expect.stringMatching(/cannot write to the database/) } };

    for (const roomBytes of [30_000, 5000, -Infinity]) {
      limitFiles(regatta.up.child.pid, Math.max(0, statSync(join(regatta.dataDir, 'regatta.db-wal')).size + roomBytes));
      let reply = await ask();
      while (reply.status === 200) reply = await ask();
      expect(reply).toMatchObject(refusal);
      expect(await storedMatches(regatta)).toEqual(answered);
      if (roomBytes < 0) {
        const scaling = regatta.store.patch(FLEETS, HARBOR, { type: 'merge', body: { spec: { replicas: 0 } } });
        await expect(scaling).rejects.toMatchObject({ reason: 'ServiceUnavailable' });
        expect(await regatta.run(['backup', join(regatta.folder, 'saved')])).toMatchObject({ code: 0 });
      }
      limitFiles(regatta.up.child.pid, 'unlimited');
      expect(await ask()).toMatchObject({ status: 200 });
    }
    await regatta.kill();
    expect(await storedMatches(await regatta.start())).toEqual(answered);
  });

  test('does not end Regatta when its log is there too, and the log goes on afterwards', async () => {
    const regatta = await prepare().start();
    await regatta.stop();
    const logFile = regatta.file('', 'log');
    const flags = ['--data-dir', regatta.dataDir, '--runtime', 'simulated', '--api-port', '0', '--allocator-port', '0'];
    const up = spawn(process.execPath, [REGATTA, 'up', ...flags], {
      stdio: ['ignore', 'pipe', openSync(logFile, 'a')],
    });
    onTestFinished(() => void up.kill('SIGKILL'));
    await once(up.stdout, 'data');
    await regatta.run(['credentials', 'issue', 'first']);

    limitFiles(up.pid, 0);
    expect(await regatta.run(['credentials', 'revoke', 'first'])).toMatchObject({ code: 0 });
    limitFiles(up.pid, 'unlimited');
    expect(await regatta.run(['credentials', 'issue', 'second'])).toMatchObject({ code: 0 });
    expect(readFileSync(logFile, 'utf8')).toMatch(/"credential":"second"/);
  });
});

test('a clock that jumps either way ends no match, and stops neither allocation nor replacement', async () => {
  const DAY_MS = 24 * 3_600_000;
  const regatta = prepare({ runtime: 'process', files: [aFleet({ replicas: 2, server: aPuppet() })] });
  const offsetFile = regatta.file('0', 'offset');
  const NODE_OPTIONS = `--import ${JSON.stringify(join(ROOT, 'test/support/flawed-clock.mjs'))}`;
  await regatta.start({ env: { NODE_OPTIONS, CLOCK_OFFSET_FILE: offsetFile } });
  await untilReady(regatta, 'harbor', 2);
  const match = (await regatta.allocate('harbor')).body.gameServerName;

  for (const offsetMs of [100 * DAY_MS, -20 * DAY_MS]) {
    writeFileSync(offsetFile, `${offsetMs}`);
    const [server] = await untilReady(regatta, 'harbor', 1);
    // A new connection, so that the certificates are judged by the new time.
    const { body } = await regatta.allocate('harbor', { connection: 'close' });
    const { body: again } = await regatta.allocate('harbor', { connection: 'close' });
    expect([body.gameServerName, again.code]).toEqual([server.metadata.name, 8]);
    const stampMs = Date.parse(body.metadata.annotations['agones.dev/last-allocated']);
    expect(Math.abs(stampMs - offsetMs - Date.now())).toBeLessThan(DAY_MS);
    await tell(server, 'exit', 0);
  }
  await untilReady(regatta, 'harbor', 1);
  expect(await stateOf(regatta, match)).toBe('Allocated');
  const playing = await regatta.store.get(GAME_SERVERS, { ...HARBOR, name: match });
  expect(await isRunning((await tell(playing, 'describe')).pid)).toBe(true);
});
