// Each fault that the simulation or a review has shown, as the shortest story that leads to it.
import { expect, test } from 'vitest';
import { FLEETS, GAME_SERVERS, NODES, SETS } from '../../src/domain/kinds.ts';
import { PODS } from '../../src/domain/pod/pod.ts';
import { install } from './installation.ts';
import { comeToRest } from './rest.ts';

const HARBOR = { fleet: 'harbor' };

/** A cluster with a leader and a standby, in which nothing goes wrong unless the test says so. */
async function aCluster() {
  const installation = install(1, 'cluster');
  const { world, planes, operator, matchmaker } = installation;
  await world.run(100);
  const { leader } = planes;
  const within = async (durationMs, action) => (await Promise.all([action, world.run(durationMs)]))[0];
  return {
    ...installation,
    leader,
    standby: planes.all.find((plane) => plane !== leader),
    apply: (changes) => within(3000, operator.apply('harbor', changes)),
    allocate: async (wish = HARBOR) => (await within(100, matchmaker.ask(wish, leader))).server?.gameServerName,
    stateOf: (name) => world.find(GAME_SERVERS, name)?.status.state,
    async expectRest() {
      await comeToRest(installation);
      expect(world.failure).toBeUndefined();
    },
  };
}

test('a new leader that has yet to hear of a match does not delete its set as empty', async () => {
  const { planes, leader, standby, apply, allocate, stateOf, expectRest } = await aCluster();
  standby.link.stall(GAME_SERVERS, 15_000);
  await apply({ replicas: 2 });
  const match = await allocate();
  await apply({ build: 'two' });
  planes.crash(leader);
  await expectRest();
  expect(stateOf(match)).toBe('Allocated');
});

test('no match starts in a set whose deletion is on its way', async () => {
  const { world, planes, matchmaker, leader, standby, apply, expectRest } = await aCluster();
  // With Recreate, the old set is deleted without waiting for the new build to serve.
  await apply({ replicas: 1, strategy: { type: 'Recreate' } });
  for (const kind of [SETS, FLEETS]) standby.link.stall(kind, 20_000);
  const remove = leader.link.delete;
  let arrive;
  leader.link.delete = (kind, ref, options) => {
    if (kind !== SETS) return remove(kind, ref, options);
    leader.link.script = () => 'refused';
    arrive = () => world.store.delete(kind, ref, options);
    return new Promise(() => {});
  };
  await apply({ build: 'two' });
  // The new leader believes that the old set still wants a server, and no write of its own tells it otherwise.
  standby.link.script = (verb, kind) => (kind === SETS && verb !== 'get' ? 'refused' : undefined);
  planes.crash(leader);
  await world.run(5000);
  void matchmaker.ask({ ...HARBOR, build: 'one' }, standby);
  await world.run(100);
  await Promise.all([arrive(), world.run(100)]);
  standby.link.script = undefined;
  await expectRest();
});

test('a watch that dies without a sign hides a server for two seconds at most', async () => {
  const { world, leader, standby, planes, operator, allocate, stateOf } = await aCluster();
  void operator.apply('harbor', { replicas: 1 });
  await world.run(1000, () => world.all(GAME_SERVERS)[0]?.status.state === 'Scheduled');
  planes.crash(standby);
  leader.link.silence();
  await world.run(2100);
  expect(stateOf(await allocate())).toBe('Allocated');
});

test('a leader that has long heard nothing does not say that nothing matches', async () => {
  const { world, matchmaker, leader } = await aCluster();
  leader.link.stall(GAME_SERVERS, 60_000);
  await world.run(5100);
  const [{ is }] = await Promise.all([matchmaker.ask(HARBOR, leader), world.run(100)]);
  expect(is).toBe('ServiceUnavailable');
});

test('a match on a lost node gets no new player, plays on, and gets them again when the node is back', async () => {
  const { world, hosts, apply, allocate, stateOf, expectRest } = await aCluster();
  const seat = { ...HARBOR, isSeat: true };
  await apply({ replicas: 1 });
  const match = await allocate(seat);
  hosts.mute(hosts.nodes[0], 10_000, 'NoExecute');
  await world.run(100);
  expect(await allocate(seat)).toBeUndefined();
  await expectRest();
  expect([await allocate(seat), stateOf(match)]).toEqual([match, 'Allocated']);
});

test("a new leader that has yet to hear of a node's new address does not end the matches there", async () => {
  const { planes, hosts, leader, standby, apply, allocate, stateOf, expectRest } = await aCluster();
  await apply({ replicas: 1 });
  standby.link.stall(NODES, 15_000);
  hosts.readdress(hosts.nodes[0]);
  await apply({ replicas: 1 });
  const match = await allocate();
  planes.crash(leader);
  await expectRest();
  expect(stateOf(match)).toBe('Allocated');
});

/** The leader makes a Pod and never learns that it did. It can make no other until its script is lifted. */
async function loseNewPod({ world, operator, leader }, stallMs) {
  leader.link.stall(PODS, stallMs);
  const fates = ['lostReply'];
  leader.link.script = (verb, kind) => (verb === 'create' && kind === PODS ? (fates.pop() ?? 'refused') : undefined);
  void operator.apply('harbor', { replicas: 1 });
  await world.run(1000, () => world.all(PODS)[0]?.spec.nodeName);
}

test("a leader that saw a server's first Pod go does not end the match in its second", async () => {
  const cluster = await aCluster();
  const { world, planes, hosts, leader, standby, allocate, stateOf, expectRest } = cluster;
  planes.depose(10_000);
  await world.run(100);
  standby.link.script = () => 'refused';
  await loseNewPod(cluster, 1000);
  await world.run(20);
  hosts.evict(hosts.running()[0]);
  await world.run(1000);
  standby.link.stall(PODS, 20_000);
  leader.link.script = undefined;
  await world.run(3000);
  const match = await allocate();
  standby.link.script = undefined;
  await expectRest();
  expect(stateOf(match)).toBe('Allocated');
});

test('a server is deleted even if its Pod came and went unseen', async () => {
  const cluster = await aCluster();
  const { world, hosts, operator, leader, expectRest } = cluster;
  await loseNewPod(cluster, 3000);
  const [server] = world.all(GAME_SERVERS);
  hosts.evict(hosts.running()[0]);
  operator.delete(GAME_SERVERS, server);
  await world.run(1000);
  leader.link.endWatches('Expired');
  leader.link.script = undefined;
  await expectRest();
  expect(world.find(GAME_SERVERS, server.metadata.name)).toBeUndefined();
});

test('while writes fail, those who wait behind others are told to try again, not that nothing matches', async () => {
  const { world, matchmaker, leader, apply } = await aCluster();
  await apply({ replicas: 1 });
  leader.link.script = () => 'refused';
  const answers = Promise.all(Array.from({ length: 20 }, () => matchmaker.ask(HARBOR, leader)));
  await world.clock.run(1000, () => false);
  expect(new Set((await answers).map(({ is }) => is))).toEqual(new Set(['ServiceUnavailable']));
});

test('a server that is Ready again is found while the write of an earlier seat on it is in doubt', async () => {
  const { world, hosts, matchmaker, leader, apply, allocate } = await aCluster();
  const seat = { ...HARBOR, isSeat: true };
  await apply({ replicas: 1 });
  const name = await allocate(seat);
  leader.link.script = (verb, kind) => (verb === 'update' && kind === GAME_SERVERS ? 'lostRequest' : undefined);
  const earlier = matchmaker.ask(seat, leader);
  hosts.games.get(name).ready();
  await world.run(500);
  const answer = matchmaker.ask(HARBOR, leader);
  await world.run(10);
  leader.link.script = undefined;
  await world.clock.run(3000, () => false);
  expect(world.failure).toBeUndefined();
  expect((await Promise.all([earlier, answer])).map(({ is }) => is)).toContain('Allocated');
});

test('a Fleet that has all its servers does not report a failing build', async () => {
  const { world, operator, apply, expectRest } = await aCluster();
  await apply({ replicas: 1 });
  void operator.apply('harbor', { replicas: 2 });
  await world.run(1000, () => world.all(GAME_SERVERS).length === 2);
  // The scale-down of another leader looks like a game that gave up.
  void operator.apply('harbor', { replicas: 1 });
  const { metadata } = world.all(GAME_SERVERS).find(({ status }) => status.state !== 'Ready');
  void world.store.patch(GAME_SERVERS, metadata, { type: 'merge', body: { status: { state: 'Shutdown' } } });
  await expectRest();
  expect(world.find(FLEETS, 'harbor').status.conditions).toBeUndefined();
});
