// The Pod runtime alone, on a real kubelet. With Regatta installed, its controller would stop these Pods as strays.
import { afterAll, vi } from 'vitest';
import { KubeClient } from '../../src/adapters/kubernetes/client.ts';
import { loadKubeconfig } from '../../src/adapters/kubernetes/kubeconfig.ts';
import { KubernetesStore } from '../../src/adapters/kubernetes/store.ts';
import { PodRuntime } from '../../src/adapters/pods/runtime.ts';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { withMetadata } from '../../src/domain/objects/meta.ts';
import { systemClock as clock } from '../../src/ports/clock.ts';
import { runtimeContract } from '../contracts/runtime.ts';
import { testLog as log } from '../support/log.ts';
import { GAMES, IMAGE, kubectl, useInstallation } from './installation.ts';

const client = new KubeClient(await loadKubeconfig());
const store = new KubernetesStore(client);
afterAll(() => client.close());

// The servers are stored, since Kubernetes deletes a Pod whose owner it cannot find.
const DEFINITION = 'deploy/chart/definitions/gameservers.agones.dev.yaml';

useInstallation({
  async install() {
    await kubectl('create', 'serviceaccount', 'agones-sdk');
    await kubectl('create', '-f', DEFINITION);
    await vi.waitFor(() => store.list(GAME_SERVERS), { timeout: 60_000 });
  },
  remove: () => kubectl('delete', '-f', DEFINITION),
});

runtimeContract('Pods', async () => ({
  store,
  namespace: GAMES,
  create: () => new PodRuntime({ store, clock, log, sidecar: { image: IMAGE }, sdkServiceAccount: 'agones-sdk' }),
  save: (server) => store.create(GAME_SERVERS, withMetadata(server, { finalizers: [] })),
  nodeWith: (args) => ({ image: IMAGE, args }),
}));
