import { hasReason } from '../../domain/errors.ts';
import { type Kind, resourceNameOf } from '../../domain/objects/kind.ts';
import type { KubeClient } from './client.ts';
import { collectionPath } from './paths.ts';

/** Throws, naming each kind that the API server does not serve. While it cannot be reached, nothing is known to lack. */
export async function checkDefinitions(client: Pick<KubeClient, 'request'>, kinds: readonly Kind[]): Promise<void> {
  const isMissing = await Promise.all(
    kinds.map((kind) =>
      client.request({ path: collectionPath(kind), query: { limit: 1 } }).then(
        () => false,
        (error) => hasReason(error, 'NotFound'),
      ),
    ),
  );
  const missing = kinds.filter((_, index) => isMissing[index]).map(resourceNameOf);
  if (missing.length === 0) return;
  throw new Error(
    `the cluster lacks these CustomResourceDefinitions: ${missing.join(', ')}. ` +
      "Set agones.crds.install=true, or apply the files in the chart's definitions folder with kubectl apply --server-side",
  );
}
