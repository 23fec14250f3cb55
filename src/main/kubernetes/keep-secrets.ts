import { KubeClient } from '../../adapters/kubernetes/client.ts';
import { inClusterOptions } from '../../adapters/kubernetes/in-cluster.ts';
import { KubernetesStore } from '../../adapters/kubernetes/store.ts';
import { SECRETS } from '../../domain/kinds.ts';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import type { RoleContext } from './role.ts';

/** Runs before an upgrade. Helm would otherwise delete the Secrets that the release before it rendered. */
export async function runKeepSecrets({ settings }: RoleContext<{ secrets: readonly ObjectRef[] }>): Promise<void> {
  const store = new KubernetesStore(new KubeClient(inClusterOptions()));
  const body = { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } };
  for (const ref of settings.secrets) await store.patch(SECRETS, ref, { type: 'merge', body });
}
