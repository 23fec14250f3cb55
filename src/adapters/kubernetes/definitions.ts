import { hasReason } from '../../domain/errors.ts';
import { type Kind, resourceNameOf } from '../../domain/objects/kind.ts';
import type { KubeClient } from './client.ts';

/** While the API server cannot be reached, nothing is known to be missing. */
const isMissing = (client: KubeClient, { apiVersion, plural }: Kind): Promise<boolean> =>
  client.request<{ resources: readonly { name: string }[] }>({ path: `/apis/${apiVersion}` }).then(
    ({ resources }) => !resources.some(({ name }) => name === plural),
    (error) => hasReason(error, 'NotFound'),
  );

/** Throws, naming each kind that the API server does not serve. */
export async function checkDefinitions(client: KubeClient, kinds: readonly Kind[]): Promise<void> {
  const areMissing = await Promise.all(kinds.map((kind) => isMissing(client, kind)));
  const missing = kinds.filter((_, index) => areMissing[index]).map(resourceNameOf);
  if (missing.length === 0) return;
  throw new Error(
    `the cluster lacks these CustomResourceDefinitions: ${missing.join(', ')}. ` +
      "Set agones.crds.install=true, or apply the files in the chart's definitions folder with kubectl apply --server-side",
  );
}
