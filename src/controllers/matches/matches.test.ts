import { describe, expect, test } from 'vitest';
import { aFleet } from '../../../test/support/objects.ts';
import { HARBOR, startPlane } from '../../../test/support/plane.ts';
import { aReceiverSecret } from '../../../test/support/receiver.ts';
import { RegattaError } from '../../domain/errors.ts';
import { FAILURES, FLEETS, GAME_SERVERS, MATCH_EVENTS, NAMESPACES, SECRETS } from '../../domain/kinds.ts';
import { MAX_BACKLOG, Receiver } from './receiver.ts';

const MINUTE = 60_000;
const KEY = btoa('a key to sign with');
const ours = (short) =>
  Object.fromEntries(Object.entries(short).map(([name, value]) => [`regatta.dev/${name}`, value]));
const PLAYERS = { players: 'counter:players' };

async function aHarbor(annotations, { replicas = 1, namespace = 'default' } = {}) {
  const heard = [];
  const down = new Set();
  const postEvent = async ({ url }, { id, body }) => {
    if (down.has(url)) throw new Error('status 503');
    heard.push({ id, url, ...JSON.parse(body).data });
  };
  const plane = await startPlane({ postEvent });
  if (namespace !== 'default') await plane.store.create(NAMESPACES, { metadata: { name: namespace } });
  const addFleet = async (name, short) => {
    const fleet = aFleet({ name, namespace, replicas, server: { counters: { players: {}, seats: {} } } });
    fleet.spec.template.metadata.annotations = ours(short);
    await plane.add(FLEETS, fleet);
  };
  const addSecret = (name) =>
    plane.add(SECRETS, aReceiverSecret({ url: `http://${name}/`, secret: KEY }, name, namespace));
  await addSecret('receiver');
  await addFleet('harbor', annotations);
  const begin = async (request = {}) =>
    (await plane.allocate(1, { namespace, ...request }, 10))[0].server.gameServerName;
  return Object.assign(plane, {
    heard,
    down,
    addFleet,
    addSecret,
    begin,
    seat: (more) => begin({ selectors: [{ gameServerState: 'Allocated', matchLabels: HARBOR }], ...more }),
    setPlayers: (name, count) => plane.patch(GAME_SERVERS, { status: { counters: { players: { count } } } }, name),
    stateAfter: async (name, ms) => {
      await plane.clock.advance(ms);
      return plane.get(GAME_SERVERS, name)?.status.state ?? 'gone';
    },
    pending: async () => (await plane.store.list(MATCH_EVENTS)).items,
  });
}

describe('a time limit', () => {
  test('ends a match at its longest duration, counted through a restart, and the reason is kept', async () => {
    const harbor = await aHarbor({ 'max-duration': '10m' });
    const name = await harbor.begin({ metadata: { labels: { match: 'm2' } } });
    await harbor.clock.advance(5 * MINUTE);
    await harbor.seat();
    await harbor.restart();
    expect(await harbor.stateAfter(name, 4.9 * MINUTE)).toBe('Allocated');
    expect(await harbor.stateAfter(name, 0.2 * MINUTE)).toBe('gone');
    expect(harbor.get(FAILURES, name)).toMatchObject({
      metadata: { labels: { match: 'm2' } },
      spec: { limit: 'max-duration', reason: expect.stringContaining('10m'), ports: [{ name: 'default' }] },
    });
    expect(await harbor.servers('Ready')).toHaveLength(1);
  });

  test.each([-1, 1])('is unmoved by a jump of the clock by %i day', async (days) => {
    const harbor = await aHarbor({ 'max-duration': '10m' });
    const name = await harbor.begin();
    harbor.clock.epochMs += days * 24 * 60 * MINUTE;
    await harbor.setPlayers(name, 1);
    expect(await harbor.stateAfter(name, 9 * MINUTE)).toBe('Allocated');
    expect(await harbor.stateAfter(name, 2 * MINUTE)).toBe('gone');
  });

  test("on an allocation outranks the template's, for that match alone", async () => {
    const harbor = await aHarbor({ 'max-duration': '10m' });
    const name = await harbor.begin({ metadata: { annotations: ours({ 'max-duration': 'never' }) } });
    expect(await harbor.stateAfter(name, 20 * MINUTE)).toBe('Allocated');
    await harbor.setState(name, 'Ready');
    expect(await harbor.stateAfter(name, 20 * MINUTE)).toBe('Ready');
    await harbor.begin();
    expect(await harbor.stateAfter(name, 11 * MINUTE)).toBe('gone');
  });

  test('counts from when a client writes Allocated', async () => {
    const harbor = await aHarbor({ 'max-duration': '10m' });
    const [{ metadata }] = await harbor.servers();
    await harbor.setState(metadata.name, 'Allocated');
    expect(await harbor.stateAfter(metadata.name, 9 * MINUTE)).toBe('Allocated');
    expect(await harbor.stateAfter(metadata.name, 2 * MINUTE)).toBe('gone');
  });

  test('takes a granted seat for no player, but waits again after each', async () => {
    const harbor = await aHarbor({ ...PLAYERS, 'no-show': '2m' });
    const counters = { seats: { action: 'Increment', amount: 1 } };
    const name = await harbor.begin({ counters });
    await harbor.clock.advance(1.9 * MINUTE);
    await harbor.seat({ counters });
    expect(await harbor.stateAfter(name, 1.9 * MINUTE)).toBe('Allocated');
    expect(await harbor.stateAfter(name, 0.2 * MINUTE)).toBe('gone');
    expect(harbor.get(FAILURES, name).spec.limit).toBe('no-show');
  });

  test('is idle, not no-show, once a player has come, through a restart too', async () => {
    const harbor = await aHarbor({ ...PLAYERS, 'no-show': '2m', idle: '5m' });
    const name = await harbor.begin();
    await harbor.setPlayers(name, 1);
    expect(await harbor.stateAfter(name, 20 * MINUTE)).toBe('Allocated');
    await harbor.setPlayers(name, 0);
    await harbor.clock.advance(MINUTE);
    await harbor.restart();
    expect(await harbor.stateAfter(name, 3.9 * MINUTE)).toBe('Allocated');
    expect(await harbor.stateAfter(name, 0.2 * MINUTE)).toBe('gone');
    expect(harbor.get(FAILURES, name).spec.limit).toBe('idle');
  });

  test('that needs players is refused for a server that does not report them, and takes no server', async () => {
    const harbor = await aHarbor({});
    await expect(harbor.begin({ metadata: { annotations: ours({ idle: '5m' }) } })).rejects.toMatchObject({
      reason: 'Invalid',
      message: expect.stringContaining('it needs regatta.dev/players'),
    });
    expect(await harbor.servers('Allocated')).toEqual([]);
  });

  test("warns of a seat that is put among the game's players", async () => {
    const harbor = await aHarbor({ ...PLAYERS, 'no-show': '2m' });
    const [{ warnings }] = await harbor.allocate(1, { counters: { players: { action: 'Increment', amount: 1 } } });
    expect(warnings).toEqual([expect.stringContaining('counts as a player')]);
  });
});

describe('an event', () => {
  test('is made for each match of a server that was given back and taken again while nobody led', async () => {
    const harbor = await aHarbor({ notify: 'receiver' });
    const name = await harbor.begin({ metadata: { labels: { match: 'first' } } });
    harbor.intercept = (write, what) => (what === 'MatchEvent' ? new Promise(() => {}) : write());
    await harbor.setPlayers(name, 3);
    await harbor.setState(name, 'Ready');
    await harbor.begin({ metadata: { labels: { match: 'second' } }, counters: { players: { capacity: 0 } } });
    await harbor.setState(name, 'Unhealthy');
    expect(await harbor.servers('Ready')).toHaveLength(1);
    harbor.intercept = (write) => write();
    await harbor.restart();
    expect(harbor.heard).toMatchObject([
      { cause: 'released', labels: { match: 'first' }, counters: { players: { count: 3 } } },
      { labels: { match: 'second' }, counters: { players: { count: 0 } } },
    ]);
    expect(await harbor.stateAfter(name, 0)).toBe('gone');
    expect(await harbor.pending()).toEqual([]);
  });

  test('keeps its id when it is made again after a crash', async () => {
    const harbor = await aHarbor({ notify: 'receiver' });
    const name = await harbor.begin();
    const refuse = () => Promise.reject(new RegattaError('Conflict', 'not now'));
    harbor.intercept = (write, what) => (what === 'GameServer' ? refuse() : write());
    await harbor.setState(name, 'Ready');
    expect(harbor.heard).toHaveLength(1);
    harbor.intercept = (write) => write();
    await harbor.restart();
    expect(harbor.heard.map(({ id }) => id)).toEqual([harbor.heard[0].id, harbor.heard[0].id]);
  });

  test('outlasts the namespace of its server, and of its Secret', async () => {
    const harbor = await aHarbor({ notify: 'receiver' }, { namespace: 'cove' });
    await harbor.begin();
    harbor.down.add('http://receiver/');
    await harbor.settled(harbor.store.delete(NAMESPACES, { name: 'cove' }), MINUTE);
    expect(harbor.store.peek(NAMESPACES, { name: 'cove' })).toBeUndefined();
    harbor.down.clear();
    await harbor.clock.advance(MINUTE);
    expect(harbor.heard).toMatchObject([{ namespace: 'cove', cause: 'deleted' }]);
  });

  test('is not sent by a Secret that was gone before its match began', async () => {
    const harbor = await aHarbor({ notify: 'receiver' });
    await harbor.setState(await harbor.begin(), 'Ready');
    await harbor.settled(harbor.store.delete(SECRETS, { namespace: 'default', name: 'receiver' }), 2 * MINUTE);
    await harbor.setState(await harbor.begin(), 'Ready');
    expect(harbor.heard).toHaveLength(1);
    expect(await harbor.pending()).toMatchObject([{ spec: { lastFailure: 'the Secret receiver does not exist' } }]);
  });

  test('is made for a server whose finalizer is removed by force', async () => {
    const harbor = await aHarbor({ notify: 'receiver' });
    const name = await harbor.begin();
    await harbor.change(GAME_SERVERS, { metadata: { finalizers: null } }, name);
    await harbor.settled(harbor.store.delete(GAME_SERVERS, { namespace: 'default', name }));
    expect(harbor.heard).toMatchObject([{ gameServerName: name, cause: 'deleted' }]);
  });

  test('waits for a dead receiver or a missing Secret, and holds up neither its server nor another receiver', async () => {
    const harbor = await aHarbor({ notify: 'receiver' });
    harbor.down.add('http://receiver/');
    await harbor.addSecret('other');
    await harbor.addFleet('reef', { notify: 'other' });
    await harbor.addFleet('shoal', { notify: 'late' });
    for (const fleet of ['harbor', 'reef', 'shoal']) {
      const selectors = [{ gameServerState: 'Ready', matchLabels: { 'agones.dev/fleet': fleet } }];
      const name = await harbor.begin({ selectors });
      await harbor.setState(name, 'Shutdown');
      expect(await harbor.stateAfter(name, 0)).toBe('gone');
    }
    expect(harbor.heard).toMatchObject([{ fleet: 'reef', cause: 'shutdown' }]);
    const failures = (await harbor.pending()).map(({ spec }) => spec.lastFailure).sort();
    expect(failures).toEqual(['status 503', 'the Secret late does not exist']);
    harbor.down.clear();
    await harbor.addSecret('late');
    await harbor.clock.advance(MINUTE);
    expect(harbor.heard).toHaveLength(3);
  });

  test('is not made, and no write is added, without regatta.dev/notify', async () => {
    const writesOfAMatch = async (annotations) => {
      const harbor = await aHarbor(annotations);
      await harbor.clock.advance(MINUTE);
      harbor.writes.length = 0;
      await harbor.setState(await harbor.begin(), 'Shutdown');
      return harbor.writes.filter((kind) => kind === 'GameServer' || kind === 'MatchEvent');
    };
    // The allocation, the finalizer's removal, and the replacement's creation and readiness.
    expect(await writesOfAMatch({})).toEqual(Array(4).fill('GameServer'));
    expect(await writesOfAMatch({ ...PLAYERS, idle: '5m', 'max-duration': '1h' })).toEqual(Array(4).fill('GameServer'));
  });
});

test("a dead receiver's backlog is bounded, loses its oldest events first, and is tried ever less often", async () => {
  const { clock, store } = await aHarbor({});
  const removed = [];
  let posts = 0;
  const postEvent = () => Promise.reject(new Error(`refused ${posts++}`));
  const setup = { store, clock, postEvent, log: { warn() {} }, signal: new AbortController().signal };
  const outbox = { remove: ({ metadata }) => removed.push(metadata.name), noteFailure() {} };
  const receiver = new Receiver({ namespace: 'default', name: 'receiver' }, setup, outbox);
  const creationTimestamp = new Date(clock.nowMs()).toISOString();
  for (let n = 0; n < MAX_BACKLOG + 2; n++)
    receiver.add({ metadata: { name: `${n}`, creationTimestamp }, spec: { body: '' } });
  await clock.advance(MINUTE);
  expect(removed).toEqual(['0', '1']);
  expect(receiver.stats).toMatchObject({ pending: MAX_BACKLOG, counts: { dropped: 2 } });
  posts = 0;
  await clock.advance(MINUTE);
  expect(posts).toBe(6);
});
