import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { testLog } from '../../../test/support/log.ts';
import { memoryStore } from '../../../test/support/store.ts';
import { gamesOf } from '../../data-folder/games.ts';
import { NODES } from '../../domain/kinds.ts';
import { systemClock as clock } from '../../ports/clock.ts';
import { recordsFolder } from '../machine/folder.ts';
import { MachineRuntime } from '../machine/runtime.ts';
import { ProcessStarter } from './starter.ts';

/** Notes that it was launched, and stays until it is stopped. */
const SIDECAR = `
  const fs = require('node:fs');
  const { dataDir, record } = JSON.parse(fs.readFileSync(3, 'utf8'));
  fs.appendFileSync(dataDir + '/launched', record.name + '\\n');
  fs.closeSync(3);
  setInterval(() => {}, 1000);`;

let dataDir;
let store;
let watching;

beforeEach(async () => {
  dataDir = mkdtempSync(join(tmpdir(), 'regatta-runtime-'));
  writeFileSync(join(dataDir, 'sidecar.cjs'), SIDECAR);
  symlinkSync(resolve('dist/fork-worker.js'), join(dataDir, 'fork-worker.js'));
  writeFileSync(join(dataDir, 'launched'), '');
  store = await memoryStore();
  watching = new AbortController();
});
afterEach(async () => {
  watching.abort();
  await gamesOf(dataDir, testLog).endAll();
  await store.close();
  rmSync(dataDir, { recursive: true, maxRetries: 5 });
});

async function startRuntime(address = '127.0.0.1') {
  const sidecarFile = join(dataDir, 'sidecar.cjs');
  const api = { url: 'https://127.0.0.1:1', ca: '' };
  const options = {
    store,
    dataDir,
    sidecarFile,
    address,
    api,
    issueToken: () => '',
    clock,
    log: testLog,
  };
  const runtime = new MachineRuntime(new ProcessStarter(options), options);
  await runtime.watch([], () => {}, watching.signal);
  return runtime;
}

const aServer = (name, uid = name) => ({
  metadata: { namespace: 'default', name, uid },
  status: {},
  spec: { container: 'game', template: { spec: { containers: [{ name: 'game', command: ['game'] }] } } },
});
const launched = () => readFileSync(join(dataDir, 'launched'), 'utf8').split('\n').filter(Boolean);

test('a server starts once, however often it is ensured, and its name is not free until it has gone', async () => {
  const runtime = await startRuntime();
  const server = aServer('one');
  await Promise.all([runtime.ensure(server), runtime.ensure(server)]);
  await expect.poll(launched).toEqual(['one']);
  await (await startRuntime()).ensure(server);

  const heir = aServer('one', 'another uid');
  await expect(runtime.ensure(heir)).rejects.toMatchObject({ reason: 'ServiceUnavailable' });
  await runtime.stop(runtime.peek(server.metadata));
  await expect.poll(() => runtime.list()).toEqual([]);
  expect(launched()).toEqual(['one']);
});

test('servers wait their turn, and one that is stopped meanwhile never starts', async () => {
  const runtime = await startRuntime();
  const servers = Array.from({ length: availableParallelism() + 1 }, (_, index) => aServer(`s${index}`));
  await Promise.all(servers.map((server) => runtime.ensure(server)));
  const last = runtime.peek(servers.at(-1).metadata);
  expect(last.phase).toEqual({ is: 'waiting' });

  await runtime.stop(last);
  await expect.poll(() => runtime.list().map(({ phase }) => phase.is)).toEqual(servers.slice(1).map(() => 'running'));
  await expect.poll(launched).toHaveLength(servers.length - 1);
  expect(launched()).not.toContain(last.name);
  expect(readdirSync(recordsFolder(dataDir))).toHaveLength(servers.length - 1);
});

test('if no record can be written, no game starts, and the workload says why', async () => {
  const runtime = await startRuntime();
  rmSync(recordsFolder(dataDir), { recursive: true });
  await runtime.ensure(aServer('one'));
  await expect
    .poll(() => runtime.list())
    .toMatchObject([{ phase: { is: 'failed', why: expect.stringContaining('ENOENT') } }]);
  await runtime.stop(runtime.list()[0]);
  expect(runtime.list()).toEqual([]);
  expect(launched()).toEqual([]);
});

test('a sidecar that cannot be forked fails its own server, and the next one starts', async () => {
  const runtime = await startRuntime();
  // The key is among the sidecar's arguments, which can hold no NUL.
  await runtime.ensure(aServer('o\0ne'));
  await expect
    .poll(() => runtime.list())
    .toMatchObject([{ phase: { is: 'failed', why: expect.stringContaining('null bytes') } }]);
  await runtime.ensure(aServer('two'));
  await expect.poll(launched).toEqual(['two']);
});

test('the one Node follows the address', async () => {
  await startRuntime('203.0.113.7');
  await startRuntime('games.example.com');
  const { items } = await store.list(NODES);
  expect(items.map(({ status }) => status.addresses)).toEqual([
    [{ type: 'ExternalDNS', address: 'games.example.com' }],
  ]);
});
