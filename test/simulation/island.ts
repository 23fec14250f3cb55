// A GameServer with `regatta.dev/restart: always`, and what must hold through all its runs.
import { admit } from '../../src/domain/admission/admit.ts';
import { ignoring } from '../../src/domain/errors.ts';
import { withRestartAsked } from '../../src/domain/gameserver/world-restart.ts';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { FLEET_LABEL, RESTART_ANNOTATION, RESTARTS_ANNOTATION } from '../../src/domain/objects/well-known.ts';
import { WRITE_ID_ANNOTATION } from '../../src/domain/sdk/pending.ts';
import { aGameServer } from '../support/objects.ts';
import { serverOf } from './operator.ts';
import { portRanges } from './planes.ts';

/** Its name, and the label that allocations select it by. */
export const ISLAND = 'island';

const LONGEST_BACK_OFF_MS = 300_000;

const runOf = ({ metadata }) => Number(metadata.annotations[RESTARTS_ANNOTATION] ?? 0);
const isDown = (server) => ['Unhealthy', 'Error', 'Shutdown'].includes(server?.status.state);

function check({ world, operator }) {
  let isTaken = false;
  world.onChange(GAME_SERVERS, (before, after) => {
    if (before?.metadata.name !== ISLAND || operator.deleted.has(before.metadata.uid)) return;
    if (!after || after.metadata.deletionTimestamp) return world.fail(3, `${ISLAND} was deleted, and nobody asked`);
    const [was, is] = [before.status.state, after.status.state];
    const [writeBefore, writeAfter] = [before, after].map(({ metadata }) => metadata.annotations[WRITE_ID_ANNOTATION]);
    if (was === 'Allocated' && (is === 'Ready' || is === 'Reserved') && writeBefore !== writeAfter) isTaken = false;
    if (is === 'Ready' && isTaken) world.fail(1, `${ISLAND} is on offer, though its game never gave it back`);
    if (is === 'Allocated' && was === 'RequestReady' && writeBefore === writeAfter && !isTaken) {
      world.fail(5, `${ISLAND} came back Allocated to nobody`);
    }
    isTaken ||= is === 'Allocated';
    if (
      runOf(after) > 0 &&
      after.spec.ports[0].hostPort !== before.spec.ports[0].hostPort &&
      before.spec.ports[0].hostPort
    ) {
      world.fail(4, `${ISLAND} lost its port in a restart`);
    }
  });
}

/** Creates it. Returns what can happen to it alone, with weights. */
export function addIsland(installation) {
  const { world, hosts } = installation;
  const manifest = aGameServer({
    name: ISLAND,
    labels: { [FLEET_LABEL]: ISLAND, build: 'one' },
    annotations: { [RESTART_ANNOTATION]: 'always' },
    spec: serverOf('one'),
  });
  check(installation);
  void world.store.create(GAME_SERVERS, admit(GAME_SERVERS, manifest, { nowMs: world.clock.nowMs(), portRanges }));

  const onGame = (act) => () =>
    hosts
      .running()
      .filter(({ name }) => name === ISLAND)
      .forEach(act);
  const restart = () => {
    const stored = world.find(GAME_SERVERS, ISLAND);
    if (!stored) return;
    world.note(`rollout restart ${ISLAND}`);
    onGame((game) => Object.assign(game, { isDoomed: true }))();
    world.store.update(GAME_SERVERS, withRestartAsked(stored, 'asked')).catch(ignoring('NotFound', 'Conflict'));
  };
  return [
    [4, onGame((game) => hosts.exit(game, world.chance.pick([0, 1])))],
    [
      2,
      onGame((game) => game.session && game.end(world.chance.pick([undefined, { to: 'Unhealthy', why: 'It hung' }]))),
    ],
    [2, restart],
  ];
}

/** Its back-off may be longer than the quiet that counts as rest. */
export async function waitOutBackOff({ world }) {
  await world.run(10_000);
  for (let waitedMs = 0; isDown(world.find(GAME_SERVERS, ISLAND)) && waitedMs < LONGEST_BACK_OFF_MS; waitedMs += 5000) {
    await world.run(5000);
  }
}
