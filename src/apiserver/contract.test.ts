// What a sidecar and the CLI see through the API must be what a real API server would show them.
import { onTestFinished } from 'vitest';
import { storeContract } from '../../test/contracts/store.ts';
import { startApi } from '../../test/support/api.ts';
import { KubeClient } from '../adapters/kubernetes/client.ts';
import { KubernetesStore } from '../adapters/kubernetes/store.ts';
import { FLEETS } from '../domain/kinds.ts';

storeContract(async () => {
  // The suite needs a kind that takes any spec.
  const { server, ca, adminIdentity } = await startApi({ admit: (_, object) => object });
  const client = new KubeClient({ url: `https://127.0.0.1:${server.port}`, ca, ...adminIdentity });
  onTestFinished(() => client.close());
  return { store: new KubernetesStore(client), kind: FLEETS };
});
