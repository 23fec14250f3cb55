import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { storeContract } from '../../../test/contracts/store.ts';
import { FakeClock } from '../../../test/support/clock.ts';
import { testLog } from '../../../test/support/log.ts';
import { aFleet } from '../../../test/support/objects.ts';
import { memoryStore } from '../../../test/support/store.ts';
import { RegattaError } from '../../domain/errors.ts';
import { FLEETS } from '../../domain/kinds.ts';
import { systemClock } from '../../ports/clock.ts';
import { planExpiry } from './event-expiry.ts';
import { openEmbeddedStore } from './open.ts';
import { HISTORY_LENGTH } from './table.ts';

const folder = mkdtempSync(join(tmpdir(), 'regatta-store-'));
const open = (name) =>
  openEmbeddedStore({
    file: join(folder, name),
    workerFile: './dist/sqlite-worker.js',
    clock: systemClock,
    log: testLog,
  });
afterAll(() => rmSync(folder, { recursive: true }));

describe('on SQLite', () => {
  let store;
  beforeAll(async () => {
    store = await open('contract.db');
    return () => store.close();
  });

  storeContract(() => ({ store, kind: FLEETS }));

  test('a file that is in use is refused', () => expect(open('contract.db')).rejects.toThrow(/another Regatta/));

  test.each([
    { rule: 'a newer format', says: /format version 2/, spoil: (bytes) => bytes.writeUInt32BE(2, 60) },
    { rule: "another program's file", says: /not a Regatta database/, spoil: (bytes) => bytes.writeUInt32BE(7, 68) },
    { rule: 'a damaged page', says: /is damaged/, spoil: (bytes) => bytes.fill(0xff, 4096, 4200) },
    { rule: 'a damaged header', says: /is damaged/, spoil: (bytes) => bytes.fill(0x41, 0, 16) },
  ])('$rule is refused, and left untouched', async ({ rule, says, spoil }) => {
    await (await open(`${rule}.good`)).close();
    const bytes = readFileSync(join(folder, `${rule}.good`));
    spoil(bytes);
    writeFileSync(join(folder, rule), bytes);
    await expect(open(rule)).rejects.toThrow(says);
    expect(readFileSync(join(folder, rule)).equals(bytes)).toBe(true);
  });

  test('what was stored is there when the file is opened again', async () => {
    const first = await open('first.db');
    await Promise.all(Array.from({ length: 2500 }, (_, n) => first.create(FLEETS, aFleet({ name: `f-${n}` }))));
    await first.delete(FLEETS, { namespace: 'default', name: 'f-7' });
    const listing = await first.list(FLEETS);
    await first.close();
    writeFileSync(join(folder, 'second.db'), readFileSync(join(folder, 'first.db')));
    const second = await open('second.db');
    expect(await second.list(FLEETS)).toEqual(listing);
    await second.close();
  });
});

describe('durability', () => {
  async function storeWithDisk(clock = systemClock) {
    const disk = { commits: 0, write: async () => {} };
    const commit = () => {
      disk.commits++;
      return disk.write();
    };
    return { disk, store: await memoryStore({ clock, commit }) };
  }

  test('a write that failed is never seen, and the next one works', async () => {
    const { disk, store } = await storeWithDisk();
    disk.write = () => Promise.reject(new RegattaError('ServiceUnavailable', 'disk full'));
    await expect(store.create(FLEETS, aFleet())).rejects.toThrow('disk full');
    expect((await store.list(FLEETS)).items).toEqual([]);
    expect(store.isWritable).toBe(false);
    disk.write = async () => {};
    expect((await store.create(FLEETS, aFleet())).metadata.name).toBe('harbor');
    expect(store.isWritable).toBe(true);
  });

  test('nobody waits long for a stalled disk, and a write that it has is unseen until it lands', async () => {
    const clock = new FakeClock();
    const { disk, store } = await storeWithDisk(clock);
    let finish;
    disk.write = () => new Promise((resolve) => (finish = resolve));
    const create = (name) => store.create(FLEETS, aFleet({ name })).catch(({ reason }) => reason);
    const names = async () => (await store.list(FLEETS)).items.map(({ metadata }) => metadata.name);
    const sent = create('sent');
    await clock.advance(1000);
    const behind = [create('sent'), create('queued')];
    await clock.advance(5000);
    const [doubtful, ...refused] = await Promise.all([sent, ...behind, create('late')]);
    expect([doubtful, new Set(refused)]).toEqual(['OutcomeUnknown', new Set(['ServiceUnavailable'])]);
    expect(await names()).toEqual([]);

    disk.write = async () => {};
    finish();
    await clock.advance();
    await create('after');
    expect(await names()).toEqual(['after', 'sent']);
  });

  test('concurrent writes share a commit, and a watch from before the kept history has expired', async () => {
    const { disk, store } = await storeWithDisk();
    const { resourceVersion } = await store.list(FLEETS);
    disk.commits = 0;
    const create = (_, n) => store.create(FLEETS, aFleet({ name: `f-${n}` }));
    await Promise.all(Array.from({ length: 2 * HISTORY_LENGTH }, create));
    expect(disk.commits).toBe(1);
    const watch = store.watch(FLEETS, { resourceVersion }, () => {}, new AbortController().signal);
    await expect(watch).rejects.toMatchObject({ reason: 'Expired' });
  });

  test('a watch resumes in order from the oldest change that is kept, and from none before it', async () => {
    const { store } = await storeWithDisk();
    const create = (_, n) => store.create(FLEETS, aFleet({ name: `f-${n}` }));
    const [tooOld, oldest, ...kept] = await Promise.all(Array.from({ length: HISTORY_LENGTH + 2 }, create));
    const seen = [];
    const watchFrom = ({ metadata: { resourceVersion } }) =>
      store.watch(
        FLEETS,
        { resourceVersion },
        ({ object }) => object && seen.push(object),
        new AbortController().signal,
      );
    await expect(watchFrom(tooOld)).rejects.toMatchObject({ reason: 'Expired' });
    watchFrom(oldest);
    expect(seen.map(({ metadata }) => metadata.name)).toEqual(kept.map(({ metadata }) => metadata.name));
  });
});

test('Events go after an hour; beyond the limit the oldest Normal ones go first', () => {
  const event = (name, minutesAgo, type) => ({
    name,
    type,
    lastTimestamp: new Date(-minutesAgo * 60_000).toISOString(),
  });
  const events = [
    event('a', 61, 'Warning'),
    event('b', 50, 'Warning'),
    event('c', 9, 'Normal'),
    event('d', 1, 'Normal'),
    event('from a clock that was ahead', -600, 'Warning'),
  ];
  expect(planExpiry(events, 0, 2).map(({ name }) => name)).toEqual(['a', 'from a clock that was ahead', 'c']);
});
