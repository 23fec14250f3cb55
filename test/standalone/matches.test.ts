// Time limits and match events, through a real `regatta up`.
import { expect, onTestFinished, test } from 'vitest';
import { FAILURES, FLEETS, GAME_SERVERS, MATCH_EVENTS } from '../../src/domain/kinds.ts';
import { aPuppet, findServer, isRunning, pidsOf, refTo, tell, untilReady, untilState } from '../support/games.ts';
import { beOftenDown, ENDINGS, expectReported, playMatches } from '../support/match-endings.ts';
import { parseMetrics } from '../support/metrics.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { aReceiverSecret, startReceiver } from '../support/receiver.ts';
import { startRegatta } from '../support/regatta.ts';

const NOTIFY = { 'regatta.dev/notify': 'receiver' };

function aReportingFleet(replicas, server = {}, name = 'harbor') {
  const fleet = aFleet({ name, replicas, server });
  fleet.spec.template.metadata.annotations = { ...NOTIFY, 'regatta.dev/players': 'player-tracking' };
  return fleet;
}

async function start(runtime, ...files) {
  const receiver = await startReceiver();
  const regatta = await startRegatta({ runtime, files: [aReceiverSecret(receiver), ...files] });
  onTestFinished(() => regatta.close());
  const allocate = async (match, metadata = { labels: { match } }, matchLabels = { 'agones.dev/fleet': 'harbor' }) => {
    const request = { gameServerSelectors: [{ matchLabels }], metadata };
    const { status, body } = await regatta.allocate(request, { 'idempotency-key': match });
    if (status !== 200) throw new Error(body.message);
    return body.gameServerName;
  };
  const eventOf = async (match) => {
    await expect.poll(() => receiver.about(match)).not.toEqual([]);
    return receiver.about(match)[0].data;
  };
  return { regatta, receiver, allocate, eventOf };
}

test('1,000 matches are each reported, through kill -9 and a receiver that is often down', async () => {
  const { regatta, receiver, allocate } = await start('simulated', aReportingFleet(150));
  await untilReady(regatta, 'harbor', 150);
  beOftenDown(receiver);
  const played = await playMatches({
    count: 1000,
    causes: Object.keys(ENDINGS),
    atOnce: 40,
    namespace: 'default',
    allocate,
    store: () => regatta.store,
    async onMatch(index) {
      if (index % 300 !== 150) return;
      await regatta.kill();
      await regatta.start({ files: [] });
    },
  });
  receiver.mood = () => 'takes';
  await expect.poll(async () => (await regatta.store.list(MATCH_EVENTS)).items).toEqual([]);
  const ids = await expectReported(receiver, played);
  // A keyed request that is sent again once its match is over takes a second server, which is a second match.
  const allocatedAt = new Set(receiver.events.map(({ data }) => data.annotations['agones.dev/last-allocated']));
  expect(ids.size).toBe(allocatedAt.size);
  expect(receiver.events.length).toBeGreaterThan(ids.size);
});

test("a real game's matches are reported however they end, with what it last wrote", async () => {
  const world = aGameServer({
    name: 'isle',
    labels: { kind: 'world' },
    annotations: { ...NOTIFY, 'regatta.dev/restart': 'always' },
    spec: aPuppet(),
  });
  const fleet = aReportingFleet(2, aPuppet({ players: { initialCapacity: 4 } }));
  const { regatta, receiver, allocate, eventOf } = await start('process', fleet, world);
  const begin = async (match, annotations = {}) => {
    await untilReady(regatta, 'harbor', 2);
    const server = await findServer(regatta, await allocate(match, { labels: { match }, annotations }));
    await tell(server, 'label', 'winner', `of-${match}`);
    return server;
  };

  const reused = await begin('reused');
  await tell(reused, 'sdk', '/ready');
  await tell(reused, 'label', 'winner', '');
  expect(await eventOf('reused')).toMatchObject({
    cause: 'released',
    gameServerName: reused.metadata.name,
    ports: reused.status.ports,
    labels: { 'agones.dev/sdk-winner': 'of-reused' },
  });

  const crashed = await begin('crashed');
  await tell(crashed, 'exit', 3);
  expect(await eventOf('crashed')).toMatchObject({
    cause: 'failed',
    labels: { 'agones.dev/sdk-winner': 'of-crashed' },
  });
  const failures = () => regatta.store.list(FAILURES, { labels: { matchLabels: { match: 'crashed' } } });
  await expect.poll(failures).toMatchObject({ items: [{ spec: { ports: crashed.status.ports } }] });

  const empty = await begin('empty', { 'regatta.dev/no-show': '1s' });
  expect(await eventOf('empty')).toMatchObject({ cause: 'no-show' });
  await untilState(regatta, empty.metadata.name, 'gone');
  const described = await regatta.run(['describe', 'gs', empty.metadata.name]);
  expect(described.stdout).toMatch(/Reason: +No player came within 1s/);

  // Its player comes while Regatta is away.
  const late = await begin('late', { 'regatta.dev/idle': '1s', 'regatta.dev/no-show': '1h' });
  await regatta.kill();
  await tell(late, 'sdk', '/alpha/player/connect', { playerID: 'ada' });
  await regatta.start({ files: [] });
  await untilState(regatta, 'isle', 'Ready');
  await allocate('world', undefined, { kind: 'world' });
  expect(await regatta.run(['rollout', 'restart', 'gameserver/isle', '--force'])).toMatchObject({ code: 0 });
  expect(await eventOf('world')).toMatchObject({ cause: 'restarted' });
  expect(await isRunning((await pidsOf(late))[0])).toBe(true);
  await tell(late, 'sdk', '/alpha/player/disconnect', { playerID: 'ada' });
  expect(await eventOf('late')).toMatchObject({ cause: 'idle' });

  await begin('orphan');
  await regatta.store.delete(FLEETS, refTo('harbor'));
  expect(await eventOf('orphan')).toMatchObject({ cause: 'deleted' });
  expect(receiver.about('reused')).toHaveLength(1);
});

test('doctor and the metrics tell of a receiver that is down, and "down --force" reports its matches', async () => {
  const { regatta, receiver, allocate, eventOf } = await start('simulated', aReportingFleet(3));
  await untilReady(regatta, 'harbor', 3);
  receiver.mood = () => 'refuses';
  await regatta.store.delete(GAME_SERVERS, refTo(await allocate('first')));
  await expect
    .poll(async () => (await regatta.run(['doctor'])).stdout)
    .toMatch(/default\/receiver has not taken 1 match event.*status 503/);
  const page = await regatta.client.stream({ path: '/metrics' });
  const metrics = parseMetrics((await page.toArray()).join(''));
  expect(metrics.value('regatta_match_events_pending', { secret: 'receiver' })).toBe(1);
  expect(metrics.value('regatta_match_events_total', { outcome: 'failed' })).toBeGreaterThan(0);

  await allocate('second');
  expect((await regatta.run(['down', '--force'])).stdout).toContain('Could not deliver 2 match events');
  receiver.mood = () => 'takes';
  await regatta.start({ files: [] });
  expect([await eventOf('first'), await eventOf('second')]).toMatchObject([{ cause: 'deleted' }, { cause: 'deleted' }]);

  await untilReady(regatta, 'harbor', 3);
  await allocate('third');
  expect((await regatta.run(['down', '--force'])).stdout).not.toContain('Could not');
  expect(receiver.about('third')).toHaveLength(1);
});
