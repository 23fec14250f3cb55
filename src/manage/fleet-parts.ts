import type { Fleet } from '../domain/fleet/schema.ts';
import type { Kind } from '../domain/objects/kind.ts';
import { controllerOf, type KubeObject, type ObjectRef } from '../domain/objects/meta.ts';
import { FLEET_LABEL } from '../domain/objects/well-known.ts';
import type { Query, Store } from '../ports/store.ts';

export const inFleet = ({ namespace, name }: ObjectRef): Query => ({
  namespace,
  labels: { matchLabels: { [FLEET_LABEL]: name } },
});

/** Oldest first, and without what an earlier Fleet of the same name left. */
export async function ownedBy<T extends KubeObject>(store: Store, kind: Kind<T>, fleet: Fleet): Promise<T[]> {
  const { items } = await store.list(kind, inFleet(fleet.metadata));
  return items
    .filter(({ metadata }) => controllerOf(metadata)?.uid === fleet.metadata.uid)
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
}
