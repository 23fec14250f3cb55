import { expect, onTestFinished, test } from 'vitest';
import { testLog } from '../../../test/support/log.ts';
import { memoryStore } from '../../../test/support/store.ts';
import { FLEETS, GAME_SERVERS, NAMESPACES, SETS } from '../../domain/kinds.ts';
import { toControllerReference } from '../../domain/objects/meta.ts';
import { systemClock } from '../../ports/clock.ts';
import { startEmbeddedStore } from './open.ts';

test.each([
  { when: 'as it was filled', isRestarted: false },
  { when: 'after a restart', isRestarted: true },
])('a Namespace loses owners before what they own, so that nothing is replaced: $when', async ({ isRestarted }) => {
  const deletedKinds = [];
  const commit = async (rows) => void deletedKinds.push(...rows.filter((row) => row[2] === null).map(([kind]) => kind));
  let store = await memoryStore({ commit });
  onTestFinished(() => store.close());
  await store.create(NAMESPACES, { metadata: { name: 'team' } });
  let ownerReferences;
  for (const kind of [FLEETS, SETS, GAME_SERVERS]) {
    const created = await store.create(kind, { metadata: { namespace: 'team', name: 'a', ownerReferences } });
    ownerReferences = [toControllerReference(created)];
  }
  if (isRestarted) {
    await store.close();
    const journal = { commit, close: async () => {} };
    store = await startEmbeddedStore({ journal, contents: store.snapshot(), clock: systemClock, log: testLog });
  }
  await store.delete(NAMESPACES, { name: 'team' });
  await expect.poll(() => deletedKinds).toEqual(['Fleet', 'GameServerSet', 'GameServer', 'Namespace']);
});
