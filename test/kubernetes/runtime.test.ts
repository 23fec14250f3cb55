// The Pod runtime alone, on a real kubelet. With Regatta installed, its controller would stop these Pods as strays.
import { afterAll } from 'vitest';
import { KubeClient } from '../../src/adapters/kubernetes/client.ts';
import { loadKubeconfig } from '../../src/adapters/kubernetes/kubeconfig.ts';
import { KubernetesStore } from '../../src/adapters/kubernetes/store.ts';
import { PodRuntime } from '../../src/adapters/pods/runtime.ts';
import { systemClock as clock } from '../../src/ports/clock.ts';
import { runtimeContract } from '../contracts/runtime.ts';
import { testLog as log } from '../support/log.ts';
import { GAMES, IMAGE, kubectl, useInstallation } from './installation.ts';

const client = new KubeClient(await loadKubeconfig());
const store = new KubernetesStore(client);
afterAll(() => client.close());

useInstallation({ install: () => kubectl('create', 'serviceaccount', 'agones-sdk'), remove: async () => {} });

runtimeContract('Pods', async () => ({
  store,
  namespace: GAMES,
  create: () => new PodRuntime({ store, clock, log, sidecar: { image: IMAGE }, sdkServiceAccount: 'agones-sdk' }),
  nodeWith: (args) => ({ image: IMAGE, args }),
}));
