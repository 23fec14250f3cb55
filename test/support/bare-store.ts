import { EmbeddedStore } from '../../src/adapters/embedded/store.ts';
import { NAMESPACES } from '../../src/domain/kinds.ts';
import { testLog } from './log.ts';

/** An in-memory store for a kind that only Kubernetes has. It collects no garbage, and has the Namespace `default`. */
export async function bareStore(kind, clock) {
  const journal = { commit: async () => {}, close: async () => {} };
  const contents = { version: 1, objects: [] };
  const store = new EmbeddedStore({ journal, contents, kinds: [NAMESPACES, kind], clock, log: testLog });
  await store.create(NAMESPACES, { metadata: { name: 'default' } });
  return store;
}
