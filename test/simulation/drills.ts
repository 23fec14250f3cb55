// A storm shows that nothing wrong is done, but cannot say what should have been done by when: its faults excuse almost
// any delay, and its broken builds are taken back before the calm. A drill has one fault, in an installation at rest.
import { FLEETS, GAME_SERVERS } from '../../src/domain/kinds.ts';
import { isClosed, isHeld } from './checker.ts';
import { BAD_BUILDS, createFleet } from './happenings.ts';
import { MAX_ANNOTATION_BYTES } from './link.ts';
import { MAX_AUTOSCALED } from './operator.ts';
import { comeToRest } from './rest.ts';

const FLEET = 'harbor';
/** Longer than a build is given to start. */
const VERDICT_MS = 60_000;
/** Long enough for a build to count as one that has served. */
const PROBATION_MS = 70_000;

const stateOf = (world, name) => world.find(GAME_SERVERS, name)?.status.state;

/** Ready, with a game of the working build that players can reach. */
const bufferOf = ({ world, hosts }) =>
  world
    .all(GAME_SERVERS)
    .filter((server) => server.status.state === 'Ready' && !server.metadata.deletionTimestamp && !isClosed(server))
    .filter((server) => server.metadata.labels.build === 'one' && hosts.gameOf(server));

function wantedBufferOf({ world }, autoscaledBuffer) {
  const held = world.all(GAME_SERVERS).filter(isHeld).length;
  const size = autoscaledBuffer ? held + autoscaledBuffer : world.find(FLEETS, FLEET).spec.replicas;
  return Math.min(size, MAX_AUTOSCALED) - held;
}

async function expectBuffer(drill, withinMs, when) {
  const isWhole = () => bufferOf(drill).length >= wantedBufferOf(drill, drill.autoscaledBuffer);
  await drill.world.run(withinMs, isWhole);
  if (isWhole()) return;
  const wanted = wantedBufferOf(drill, drill.autoscaledBuffer);
  drill.world.fail(7, `${when}, ${bufferOf(drill).length} servers can take a match, and ${wanted} are wanted`);
}

/** Resolves with the game that was given, if one was. */
async function allocate({ world, hosts, matchmaker, planes }, wish) {
  let answer;
  void matchmaker.ask({ fleet: FLEET, ...wish }, planes.leader)?.then((given) => {
    answer = given;
  });
  await world.run(25_000, () => answer);
  return hosts.games.get(answer?.server?.gameServerName);
}

async function brokenBuild(drill) {
  const { world, operator, planes } = drill;
  const { chance } = world;
  const build = chance.pick(BAD_BUILDS.filter((name) => world.isMachine || name !== 'missing'));
  const keepsOldServers = world.find(FLEETS, FLEET).spec.strategy.type === 'RollingUpdate';
  let [isOver, starts] = [false, 0];
  world.onChange(GAME_SERVERS, (before, after) => {
    if (!before && after.metadata.labels.build === build) starts++;
    const isGivenUp = before?.status.state === 'Ready' && after?.status.state === 'Shutdown';
    if (isOver || !keepsOldServers || !isGivenUp || before.metadata.labels.build !== 'one') return;
    if (bufferOf(drill).length < wantedBufferOf(drill, drill.autoscaledBuffer)) {
      world.fail(7, `${before.metadata.name} could take a match, and was given up for a build that ${build}`);
    }
  });
  void operator.apply(FLEET, { build });
  if (chance.odds(0.3)) world.clock.after(chance.between(0, 20_000), () => planes.crash(planes.leader));
  await world.run(2 * VERDICT_MS);
  await expectBuffer(drill, 0, `beside a build that ${build}`);
  const isReported = world.find(FLEETS, FLEET).status.conditions?.some(({ type }) => type === 'BuildFailing');
  if (!isReported) world.fail(7, `a build that ${build} is not reported as failing`);
  if (starts > 60) world.fail(7, `a build that ${build} was started ${starts} times in two minutes`);

  for (let left = 3; left > 0 && !world.failure; left--) {
    const game = await allocate(drill, { build: 'one' });
    await world.run(2000);
    game?.end();
    await world.run(1000);
    await expectBuffer(drill, 10_000, `after a match beside a build that ${build}`);
  }
  isOver = true;
  await Promise.all([operator.apply(FLEET, { build: 'two' }), world.run(10)]);
}

async function selfAllocationInOutage(drill) {
  const { world, hosts, planes, matchmaker, operator } = drill;
  const { chance } = world;
  const game = hosts.gameOf(chance.pick(bufferOf(drill)));
  const outageMs = chance.between(5000, 60_000);
  world.note(`the store is away for ${outageMs} ms`);
  for (const { link } of [...planes.all, ...hosts.running()]) link.cut(outageMs);
  await world.run(chance.between(1, outageMs - 1000));
  game.allocate();
  let isOver = false;
  world.onChange(GAME_SERVERS, (_, after) => {
    if (isOver || after?.metadata.name !== game.name) return;
    const [id] = after.status.lists.players.values;
    if (id) world.fail(1, `${id} was given ${game.name}, whose game had allocated itself during an outage`);
    if (after.status.state === 'Shutdown') world.fail(3, `${game.name} had allocated itself, and was scaled down`);
  });
  const isScalingDown = !drill.autoscaledBuffer && chance.odds(0.3);
  if (isScalingDown) void operator.apply(FLEET, { replicas: 0 });
  for (let askedMs = 0; askedMs < outageMs + 8000 && stateOf(world, game.name) === 'Ready'; askedMs += 250) {
    if (!isScalingDown) void matchmaker.ask({ fleet: FLEET });
    await world.run(250);
  }
  isOver = true;
}

async function silentSidecarWatch(drill) {
  const { world, hosts } = drill;
  world.note("every sidecar's watch dies without a sign");
  for (const { link } of hosts.running()) link.silence();
  const game = await allocate(drill);
  await world.run(world.chance.between(100, 40_000));
  game.ready();
  await world.run(5000, () => stateOf(world, game.name) !== 'Allocated');
  if (stateOf(world, game.name) === 'Allocated') {
    world.fail(4, `${game.name} is still Allocated, though its game has played the match and called Ready()`);
  }
}

async function frozenSidecar(drill) {
  const { world, hosts } = drill;
  const game = hosts.gameOf(world.chance.pick(bufferOf(drill)));
  world.note(`the sidecar of ${game.name} freezes`);
  game.actor.freeze(VERDICT_MS);
  await world.run(world.chance.between(0, 5000));
  hosts.exit(game, 1);
  await world.run(5000);
  if (stateOf(world, game.name) === 'Ready') world.fail(4, `${game.name} is on offer, though its game is dead`);
  await expectBuffer(drill, 5000, 'after a game died under a frozen sidecar');
}

async function lostNode(drill) {
  const { world, hosts } = drill;
  const { node } = hosts.gameOf(world.chance.pick(bufferOf(drill)));
  hosts.mute(node, VERDICT_MS, 'NoSchedule');
  hosts.nodes = hosts.nodes.filter((other) => other !== node);
  await world.run(1000);
  await expectBuffer(drill, 15_000, 'with a node lost');
  await world.run(VERDICT_MS);
}

async function serverNearSizeLimit(drill) {
  const { world } = drill;
  const { chance } = world;
  const shortOfLimit = chance.pick([chance.between(0, 600), chance.between(0, 20_000)]);
  const half = Math.floor((MAX_ANNOTATION_BYTES - shortOfLimit) / 2);
  const game = await allocate(drill, { isSeat: true, annotationBytes: half });
  await allocate(drill, { isSeat: true, annotationBytes: half });
  await world.run(100);
  game.end(chance.pick([undefined, { to: 'Unhealthy', why: 'It stopped calling Health(). '.repeat(5) }]));
  await world.run(5000);
  if (stateOf(world, game.name) === 'Allocated') world.fail(4, `${game.name} is too large to be ended`);
}

const EVERYWHERE = [brokenBuild, brokenBuild, brokenBuild, silentSidecarWatch, frozenSidecar, serverNearSizeLimit];
/** On one machine it is the supervisor that asks sidecars after an outage, and that needs real processes. */
const ON_A_CLUSTER = [...EVERYWHERE, selfAllocationInOutage, selfAllocationInOutage, lostNode];

export async function runDrill(installation) {
  const { world, operator } = installation;
  const { chance } = world;
  void createFleet(installation, FLEET, chance.between(2, 4));
  const drill = { ...installation, autoscaledBuffer: chance.odds(0.5) ? chance.between(1, 3) : undefined };
  if (drill.autoscaledBuffer) operator.autoscale(FLEET, 'Buffer', drill.autoscaledBuffer);
  await world.run(PROBATION_MS);
  if (chance.odds(0.5)) await allocate(drill);
  await world.run(10_000);
  await chance.pick(world.isMachine ? EVERYWHERE : ON_A_CLUSTER)(drill);
  await comeToRest(installation);
}
