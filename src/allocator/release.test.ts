import { expect, test } from 'vitest';
import { aCaller } from '../../test/support/caller.ts';
import { HARBOR, startPlane } from '../../test/support/plane.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';

const SEAT = { selectors: [{ gameServerState: 'Allocated' }] };
const KEEPING_MATCHES = { metadata: { annotations: { 'regatta.dev/max-duration': '1h' } } };

async function aMatch(request = {}) {
  const harbor = await startPlane();
  await harbor.addServer({ name: 'a', labels: HARBOR });
  const [{ server }] = await harbor.allocate(1, request);
  const lastAllocated = server.metadata.annotations['agones.dev/last-allocated'];
  const asked = { namespace: 'default', gameServerName: 'a', source: 'local', lastAllocated };
  const release = (more = {}) => harbor.settled(harbor.plane.matches.release({ ...asked, ...more }, aCaller()));
  return { harbor, release, state: () => harbor.get(GAME_SERVERS, 'a')?.status.state };
}

test('a release ends the match, and a repeat finds it over', async () => {
  const { release, state } = await aMatch();
  expect([await release(), state(), await release()]).toEqual(['Released', undefined, 'Over']);
});

test('a server that is Ready again is left alone, even by name', async () => {
  const { harbor, release, state } = await aMatch();
  await harbor.setState('a', 'Ready');
  expect([await release({ lastAllocated: '' }), state()]).toEqual(['Over', 'Ready']);
});

test.each([
  { record: 'no record', request: {}, outcome: 'Unsure' },
  { record: 'a record', request: KEEPING_MATCHES, outcome: 'Over' },
])("a late release spares the server's next match, with $record of its start", async ({ request, outcome }) => {
  const { harbor, release, state } = await aMatch(request);
  await harbor.setState('a', 'Ready');
  await harbor.allocate(1, request);
  expect([await release(), state()]).toEqual([outcome, 'Allocated']);
});

test('the first answer releases a match that has had a backfill, if its start is on record', async () => {
  const { harbor, release } = await aMatch(KEEPING_MATCHES);
  await harbor.allocate(1, SEAT);
  expect(await release()).toBe('Released');
});
