import { expect, test } from 'vitest';
import { startPlane } from '../../test/support/plane.ts';
import { RegattaError } from '../domain/errors.ts';
import { FLEETS, REVISIONS } from '../domain/kinds.ts';
import { oldestFirst } from '../domain/records/history.ts';

async function startFleet() {
  const harness = await startPlane();
  await harness.addFleet({ replicas: 2 });
  return Object.assign(harness, {
    build: (build) => harness.change(FLEETS, { spec: { template: { metadata: { labels: { build } } } } }),
    history: async () =>
      oldestFirst((await harness.store.list(REVISIONS)).items).map(
        ({ spec }) => `${spec.revision}:${spec.template.metadata.labels.build}`,
      ),
  });
}

test.each([
  { rule: 'each build is a revision', builds: ['two', 'three'], history: ['1:one', '2:two', '3:three'] },
  { rule: 'a build that comes back moves to the end', builds: ['two', 'one'], history: ['2:two', '3:one'] },
  {
    rule: 'the newest ten are kept',
    builds: [...'bcdefghijkl'],
    history: [...'cdefghijkl'].map((build, index) => `${index + 3}:${build}`),
  },
])('$rule', async ({ builds, history }) => {
  const harness = await startFleet();
  for (const build of builds) await harness.build(build);
  expect(await harness.history()).toEqual(history);
});

test('scaling, allocating and a restart record nothing', async () => {
  const harness = await startFleet();
  harness.writes.length = 0;
  await harness.change(FLEETS, { spec: { replicas: 5 } });
  await harness.allocate(2);
  await harness.restart();
  expect(harness.writes).toContain('GameServer');
  expect(harness.writes).not.toContain('FleetRevision');
});

test('a rollout does not wait for its record, which is made once it can be', async () => {
  const harness = await startFleet();
  const refusal = new RegattaError('ServiceUnavailable', 'no');
  harness.intercept = (write, what) => (what === 'FleetRevision' ? Promise.reject(refusal) : write());
  await harness.build('two');
  await harness.clock.advance(6000);
  expect((await harness.servers('Ready')).map(({ metadata }) => metadata.labels.build)).toEqual(['two', 'two']);
  harness.intercept = (write) => write();
  await harness.clock.advance(6000);
  expect(await harness.history()).toEqual(['1:one', '2:two']);
});

test('the history goes with its Fleet', async () => {
  const harness = await startFleet();
  await harness.build('two');
  await harness.settled(harness.store.delete(FLEETS, { namespace: 'default', name: 'harbor' }));
  await harness.addFleet({ build: 'again' });
  expect(await harness.history()).toEqual(['1:again']);
});
