import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/clock.ts';
import { testLog } from '../../../test/support/log.ts';
import { logFolder, logsFolder, recordFile, recordsFolder } from './folder.ts';
import { KEEP_LOGS_BYTES, KEEP_LOGS_MS, LogArchive } from './log-archive.ts';
import { createLogWriter, GAME_LOG } from './log-segments.ts';
import { FileLogs } from './logs.ts';
import { replaceFile } from './record.ts';

const named = (name) => ({ namespace: 'default', name });
const server = named('one');
let dataDir;
let ending;

beforeEach(() => {
  dataDir = mkdtempSync(join(tmpdir(), 'regatta-logs-'));
  ending = new AbortController();
});
afterEach(() => {
  ending.abort();
  rmSync(dataDir, { recursive: true });
});

function openWriter(segmentBytes) {
  const folder = logFolder(dataDir, server);
  mkdirSync(folder, { recursive: true });
  const writer = createLogWriter(folder, GAME_LOG, segmentBytes);
  ending.signal.addEventListener('abort', () => writer.end());
  return async (...chunks) => {
    for (const chunk of chunks) await new Promise((written) => writer.write(chunk, written));
  };
}
const open = (query = {}, ref = server) => new FileLogs(dataDir).open(ref, query, ending.signal);

describe('reading', () => {
  test.each([
    { rule: 'everything, across files', tailLines: undefined, want: 'one\ntwo\nthree\nfour\n' },
    { rule: 'no lines', tailLines: 0, want: '' },
    { rule: 'the last line', tailLines: 1, want: 'four\n' },
    { rule: 'a tail that starts in the older file', tailLines: 2, want: 'three\nfour\n' },
    { rule: 'more lines than there are', tailLines: 9, want: 'one\ntwo\nthree\nfour\n' },
    { rule: 'an unfinished line counts', tailLines: 2, more: 'fi', want: 'four\nfi' },
  ])('$rule', async ({ tailLines, more = '', want }) => {
    await openWriter(10)('one\ntwo\nth', 'ree\nfour\n', more);
    expect(await text(await open({ tailLines }))).toBe(want);
  });

  test.each(['other', '../logs/default_one', 'x'.repeat(300)])(
    'a name with no output is NotFound (%#)',
    async (name) => {
      await openWriter(10)('one\n');
      await expect(open({}, named(name))).rejects.toMatchObject({ reason: 'NotFound' });
    },
  );

  test('following keeps its place through rotation, and ends with the run', async () => {
    const write = openWriter(8);
    const record = { ...server, runId: 'a' };
    mkdirSync(recordsFolder(dataDir));
    await replaceFile(recordFile(dataDir, server), record);
    await write('old\n');
    let seen = '';
    const output = await open({ follow: true, tailLines: 0 });
    const reading = (async () => {
      for await (const chunk of output) seen += chunk;
    })();
    for (const line of ['first line\n', 'second line\n', 'third line\n']) {
      await write(line);
      await expect.poll(() => seen).toContain(line);
    }
    await write('end\n');
    await replaceFile(recordFile(dataDir, server), { ...record, isOver: true });
    await reading;
    expect(seen).toBe('first line\nsecond line\nthird line\nend\n');
  });
});

describe('writing', () => {
  test.each([
    { rule: 'lines', chunk: `${'x'.repeat(29)}\n` },
    { rule: 'output with no newline', chunk: 'x'.repeat(30) },
  ])('$rule stay bounded on disk, and the newest is kept', async ({ chunk }) => {
    await openWriter(100)(...Array(50).fill(chunk), 'last');
    const folder = logFolder(dataDir, server);
    const sizes = readdirSync(folder).map((file) => statSync(join(folder, file)).size);
    expect(sizes).toHaveLength(2);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(130);
    expect(await text(await open())).toMatch(/last$/);
  });

  test('output that cannot be written is dropped, and writing resumes', async () => {
    const write = openWriter(100);
    rmSync(logFolder(dataDir, server), { recursive: true });
    await write('lost\n');
    mkdirSync(logFolder(dataDir, server));
    await write('kept\n');
    expect(await text(await open())).toBe('kept\n');
  });
});

describe('keeping', () => {
  const kept = () => readdirSync(logsFolder(dataDir)).map((name) => name.replace('default_', ''));

  async function start(clock, inUse = []) {
    const archive = new LogArchive({ dataDir, clock, log: testLog });
    await archive.start(inUse, ending.signal);
    return archive;
  }

  async function play(archive, name, bytes = 1) {
    await archive.open(named(name));
    const file = join(logFolder(dataDir, named(name)), 'game-0.log');
    writeFileSync(file, '');
    truncateSync(file, bytes);
  }

  test("a past server's output expires, also across a restart, and a running server's does not", async () => {
    const clock = new FakeClock();
    const archive = await start(clock);
    await play(archive, 'old');
    archive.close(named('old'));
    clock.epochMs += KEEP_LOGS_MS / 2;
    await play(archive, 'recent');
    archive.close(named('recent'));
    await play(archive, 'running');

    clock.epochMs += KEEP_LOGS_MS / 2 + 1;
    await start(clock, [named('running')]);
    await expect.poll(kept).toEqual(['recent', 'running']);
  });

  test('past the total size the oldest goes first', async () => {
    const archive = await start(new FakeClock());
    for (const name of ['a', 'b', 'c']) {
      await play(archive, name, KEEP_LOGS_BYTES / 2);
      archive.close(named(name));
    }
    await expect.poll(kept).toEqual(['b', 'c']);
  });

  test("a new server under an old name starts empty, and is not pruned in the old one's place", async () => {
    const archive = await start(new FakeClock());
    await play(archive, 'a', KEEP_LOGS_BYTES);
    archive.close(named('a'));
    await archive.open(named('a'));
    await play(archive, 'b');
    archive.close(named('b'));
    await play(archive, 'c');
    expect(kept()).toEqual(['a', 'b', 'c']);
    expect(readdirSync(logFolder(dataDir, named('a')))).toEqual([]);
  });
});
