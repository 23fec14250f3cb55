import type { KubeClient } from '../adapters/kubernetes/client.ts';
import { objectPath } from '../adapters/kubernetes/paths.ts';
import { FLEETS } from '../domain/kinds.ts';
import type { ObjectRef } from '../domain/objects/meta.ts';

export async function scaleFleet(client: KubeClient, fleet: ObjectRef, replicas: number): Promise<void> {
  await client.request({
    method: 'PATCH',
    path: objectPath(FLEETS, fleet, 'scale'),
    contentType: 'application/merge-patch+json',
    body: { spec: { replicas } },
  });
}
