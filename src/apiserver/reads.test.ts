import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { SERVERS, startApi } from '../../test/support/api.ts';
import { FakeClock } from '../../test/support/clock.ts';
import { testLog } from '../../test/support/log.ts';
import { HISTORY_LENGTH } from '../adapters/embedded/table.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import { MAX_PAGED_LISTS, NEXT_PAGE_WITHIN_MS } from './lists.ts';
import { STALL_MS } from './reply.ts';
import { BOOKMARK_EVERY_MS, MAX_BACKLOG_BYTES } from './watches.ts';

const WATCH = `${SERVERS}?watch=true`;
const namesIn = ({ items }) => items.map(({ metadata }) => metadata.name);
const storyOf = ({ events }) => events.map(({ type, object }) => `${type} ${object.metadata.name ?? ''}`.trim());

async function setUp(names, options = {}) {
  const clock = Object.assign(new FakeClock(), { epochMs: Date.now() });
  const api = await startApi({ clock, ...options });
  for (const name of names) await api.addServer({ name });
  const mark = (name, metadata) =>
    api.store.patch(GAME_SERVERS, { namespace: 'default', name }, { type: 'merge', body: { metadata } });
  return { ...api, clock, mark, version: (await api.store.list(GAME_SERVERS)).resourceVersion };
}

describe('list', () => {
  test('pages come from one snapshot', async () => {
    const { admin, addServer, version } = await setUp(['a', 'c', 'd']);
    const first = (await admin.get(`${SERVERS}?limit=2`)).body;
    await addServer({ name: 'b' });
    const second = (await admin.get(`${SERVERS}?limit=2&continue=${first.metadata.continue}`)).body;
    expect([namesIn(first), namesIn(second)]).toEqual([['a', 'c'], ['d']]);
    expect([first.metadata.remainingItemCount, second.metadata]).toEqual([1, { resourceVersion: version }]);
  });

  test('a continue token serves only its own list, and only for a while', async () => {
    const { admin, clock, store, tokenOf, as } = await setUp(['a', 'b']);
    const begin = async () => `continue=${(await admin.get(`${SERVERS}?limit=1`)).body.metadata.continue}`;
    const token = await begin();
    const sidecar = as({ token: tokenOf(await store.get(GAME_SERVERS, { namespace: 'default', name: 'a' })) });
    expect((await sidecar.get(`${SERVERS}?fieldSelector=metadata.name%3Da&${token}`)).code).toBe(400);
    await clock.advance(NEXT_PAGE_WITHIN_MS);
    expect((await admin.get(`${SERVERS}?${token}`)).code).toBe(410);
    const oldest = await begin();
    await Promise.all(Array.from({ length: MAX_PAGED_LISTS }, begin));
    expect((await admin.get(`${SERVERS}?${oldest}`)).code).toBe(410);
  });

  test('a version that cannot be served is gone', async () => {
    const { admin, version } = await setUp(['a']);
    const codeOf = async (query) => (await admin.get(`${SERVERS}?resourceVersion=${query}`)).code;
    const queries = ['1', `${version}&resourceVersionMatch=Exact`, '1&resourceVersionMatch=Exact', `${version}0`];
    expect(await Promise.all(queries.map(codeOf))).toEqual([200, 200, 410, 410]);
  });

  test('a list of many chunks is whole', async () => {
    const names = Array.from({ length: 1000 }, (_, index) => `s${1000 + index}`);
    const { admin } = await setUp(names);
    expect(namesIn((await admin.get(SERVERS)).body)).toEqual(names);
  });
});

describe('watch', () => {
  const WATCH_LIST = 'resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&sendInitialEvents';

  test.each([
    { rule: 'with no version it starts with what exists', query: () => '', first: ['ADDED a'] },
    { rule: 'version 0 does too', query: () => 'resourceVersion=0', first: ['ADDED a'] },
    { rule: 'with a version it starts after it', query: (version) => `resourceVersion=${version}`, first: [] },
    {
      rule: 'a watch-list marks the end of what exists',
      query: () => `${WATCH_LIST}=true`,
      first: ['ADDED a', 'BOOKMARK'],
    },
    { rule: 'it can decline what exists', query: () => `${WATCH_LIST}=false`, first: [] },
  ])('$rule', async ({ query, first }) => {
    const { admin, mark, version } = await setUp(['a']);
    const watch = await admin.watch(`${WATCH}&${query(version)}`);
    await mark('a', { labels: { map: 'reef' } });
    await expect.poll(() => storyOf(watch)).toEqual([...first, 'MODIFIED a']);
    for (const { object } of watch.events.filter(({ type }) => type === 'BOOKMARK')) {
      expect(object.metadata).toEqual({
        resourceVersion: version,
        annotations: { 'k8s.io/initial-events-end': 'true' },
      });
    }
  });

  test('watchers of one change each see it their own way', async () => {
    const { admin, mark, version } = await setUp(['a']);
    const since = `${WATCH}&resourceVersion=${version}`;
    const selectors = ['', 'map', '!map'];
    const watches = await Promise.all(selectors.map((selector) => admin.watch(`${since}&labelSelector=${selector}`)));
    const table = await admin.watch(since, { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io' });
    await mark('a', { labels: { map: 'reef' } });
    await expect.poll(() => watches.map(storyOf)).toEqual([['MODIFIED a'], ['ADDED a'], ['DELETED a']]);
    await expect.poll(() => table.events[0]?.object.rows[0].cells[0]).toBe('a');
  });

  test('a quiet watch gets bookmarks if it asks, and ends at its timeout', async () => {
    const { admin, mark, clock, version } = await setUp(['a', 'b']);
    const path = `${SERVERS}/a?watch=1&resourceVersion=${version}&timeoutSeconds=90`;
    const [asking, plain] = [await admin.watch(`${path}&allowWatchBookmarks=true`), await admin.watch(path)];
    const versions = [];
    for (const map of ['reef', 'bay']) {
      versions.push((await mark('b', { labels: { map } })).metadata.resourceVersion);
      await clock.advance(BOOKMARK_EVERY_MS);
    }
    await Promise.all([asking.ended, plain.ended]);
    expect(asking.events.map(({ type, object }) => [type, object.metadata.resourceVersion])).toEqual(
      versions.map((marked) => ['BOOKMARK', marked]),
    );
    expect(plain.events).toEqual([]);
  });

  test('a forgotten version ends it with a 410', async () => {
    const { admin, mark, version } = await setUp(['a']);
    for (let count = 0; count < 2 * HISTORY_LENGTH; count++) await mark('a', { labels: { count: `${count}` } });
    const watch = await admin.watch(`${WATCH}&resourceVersion=${version}`);
    await watch.ended;
    expect(watch.events).toMatchObject([{ type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } }]);
  });

  test('one that falls behind is ended without a gap, one that stalls is cut, and neither holds up another', async () => {
    const warnings = [];
    const log = { ...testLog, warn: (_, message) => warnings.push(message) };
    const { admin, mark, clock, version } = await setUp(['a'], { log });
    const path = `${WATCH}&resourceVersion=${version}`;
    const [slow, stalled, lively] = [
      await admin.open('GET', path),
      await admin.open('GET', path),
      await admin.watch(path),
    ];
    const padding = 'x'.repeat(MAX_BACKLOG_BYTES / 16);
    const versions = [];
    while (warnings.length < 2) {
      versions.push(
        (await mark('a', { annotations: { padding: padding + versions.length } })).metadata.resourceVersion,
      );
      await expect.poll(() => lively.events.length).toBe(versions.length);
    }
    const seen = (await text(slow))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).object.metadata.resourceVersion);
    expect(seen).toEqual(versions.slice(0, seen.length));
    expect(seen.length).toBeGreaterThanOrEqual(16);
    await clock.advance(STALL_MS);
    await expect(text(stalled)).rejects.toThrow(/aborted/);
  });

  test('closing the server ends it', async () => {
    const { admin, server } = await setUp([]);
    const watch = await admin.watch(WATCH);
    await server.close();
    await watch.ended;
    await expect(admin.get(SERVERS)).rejects.toThrow(/ECONNREFUSED/);
  });

  test('requests cannot pile up behind it on its connection', async () => {
    const { server, ca, adminIdentity } = await setUp([]);
    const socket = connect({ host: '127.0.0.1', port: server.port, ca, ...adminIdentity });
    socket.resume().write(`GET ${WATCH} HTTP/1.1\r\nhost: api\r\n\r\n`.repeat(3));
    await once(socket, 'close');
    expect(socket.destroyed).toBe(true);
  });
});
