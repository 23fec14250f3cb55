import { FLEETS } from '../../src/domain/kinds.ts';
import { runDrill } from './drills.ts';
import { allocations, createFleet, faults, operations, play } from './happenings.ts';
import { install } from './installation.ts';
import { addIsland, ISLAND, waitOutBackOff } from './island.ts';
import { addMatchRules } from './matches.ts';
import { GOOD_BUILDS } from './operator.ts';
import { comeToRest } from './rest.ts';

const HAPPENINGS = 40;
/** More than the allocator scans without an index. */
const LARGE_FLEET = 18;

/** Runs one seed: a storm or a drill, then a calm. Resolves with its world, which has the trace and any failure. */
export async function simulate(seed, wrap) {
  const installation = install(seed, seed % 4 === 0 ? 'machine' : 'cluster', wrap);
  await (seed % 7 === 0 ? runDrill(installation) : runStorm(installation, seed, wrap));
  return installation.world;
}

async function runStorm(installation, seed, wrap) {
  const { world, operator, planes } = installation;
  const { chance } = world;
  const fleets = chance.odds(0.25) ? ['harbor', 'reef'] : ['harbor'];
  const isLarge = !world.isMachine && chance.odds(0.04);
  const matchRules = seed % 7 === 2 ? addMatchRules(installation, wrap) : undefined;
  for (const name of fleets) void createFleet(installation, name, isLarge ? LARGE_FLEET : chance.between(1, 4));
  const hasIsland = seed % 5 === 3;
  const onIsland = hasIsland ? addIsland(installation) : [];
  await world.run(chance.between(0, 1000));

  // Each seed leaves some things out and has more of others, which reaches corners that an even mix rarely does.
  const next = chance.lottery([
    ...allocations(installation, hasIsland ? [...fleets, ISLAND] : fleets),
    ...onIsland,
    ...(matchRules?.happenings ?? []),
    ...[...operations(installation, fleets), ...play(installation), ...faults(installation)].map(([weight, happen]) => [
      weight * chance.pick([0, 1, 1, 2]),
      happen,
    ]),
  ]);
  world.faultOdds = chance.pick([0, 0.02, 0.1, 0.3]);
  for (let left = HAPPENINGS; left > 0 && !world.failure; left--) {
    next()();
    await world.run(chance.between(0, chance.pick([5, 200, 1000])));
  }

  world.note('calm');
  world.faultOdds = 0;
  planes.foreignPort = undefined;
  const broken = () => world.all(FLEETS).find(({ spec }) => !GOOD_BUILDS.includes(spec.template.metadata.labels.build));
  for (let fleet = broken(); fleet && !world.failure; fleet = broken()) {
    void operator.apply(fleet.metadata.name, { build: 'one' });
    await world.run(10);
  }
  if (hasIsland) await waitOutBackOff(installation);
  await comeToRest(installation);
  matchRules?.checkAtRest();
}

export const describeFailure = (seed, { invariant, why }) =>
  `seed ${seed} ${invariant === 'log' ? 'met an unexpected error' : `broke invariant ${invariant}`}: ${why}\n` +
  `  replay it with: npm run simulate -- --seed ${seed}`;
