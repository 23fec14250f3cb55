import { buildFailingOf } from '../domain/fleet/build-failing.ts';
import { runsBuildOf } from '../domain/fleet/rollout.ts';
import type { Fleet } from '../domain/fleet/schema.ts';
import { increase } from '../domain/helpers/maps.ts';
import { controllerOf, isDeleting, keyOf } from '../domain/objects/meta.ts';
import type { Catalog, Labels, Read } from './catalog.ts';
import type { Sources } from './sources.ts';

type Give = (value: number, labels: Labels) => void;

export function observeFleets(catalog: Catalog, { fleets, sets }: Sources): void {
  const byFleet =
    (read: (fleet: Fleet, give: Give) => void): Read<number> =>
    (give) => {
      for (const fleet of fleets.values()) {
        const { name, namespace = '' } = fleet.metadata;
        const own = { name, namespace };
        if (!isDeleting(fleet)) read(fleet, (value, labels) => give(value, own, labels));
      }
    };

  const replicas = byFleet(({ spec, status }, give) => {
    give(status?.replicas ?? 0, { type: 'total' });
    give(status?.allocatedReplicas ?? 0, { type: 'allocated' });
    give(status?.readyReplicas ?? 0, { type: 'ready' });
    give(status?.reservedReplicas ?? 0, { type: 'reserved' });
    give(spec.replicas, { type: 'desired' });
  });
  catalog.gauge('agones_fleets_replicas_count', 'Replicas of a Fleet.', replicas);

  const serving = byFleet(({ status }, give) => give(status?.servingReplicas ?? 0, {}));
  catalog.gauge('regatta_fleet_serving_replicas', 'Servers of a Fleet that have a match or can take one.', serving);

  const failing = byFleet((fleet, give) => {
    const condition = buildFailingOf(fleet);
    if (condition) give(1, { reason: condition.reason });
  });
  catalog.gauge('regatta_fleet_build_failing', "1 while a Fleet's build cannot serve.", failing);

  catalog.gauge('agones_fleet_rollout_percent', 'Replicas with the newest template, and those wanted.', (giveAll) => {
    const updated = new Map<string, number>();
    for (const set of sets.values()) {
      const { metadata, status } = set;
      const key = keyOf({ namespace: metadata.namespace, name: controllerOf(metadata)?.name ?? '' });
      const fleet = fleets.getByKey(key);
      if (fleet && runsBuildOf(set, fleet)) increase(updated, key, status?.replicas ?? 0);
    }
    byFleet(({ metadata, spec }, give) => {
      give(updated.get(keyOf(metadata)) ?? 0, { type: 'current_replicas' });
      give(spec.replicas, { type: 'desired_replicas' });
    })(giveAll);
  });

  for (const label of ['counter', 'list'] as const) {
    const totals = byFleet(({ status }, give) => {
      for (const [key, aggregate] of Object.entries(status?.[`${label}s`] ?? {})) {
        give(aggregate.allocatedCount, { [label]: key, type: 'allocated_count' });
        give(aggregate.allocatedCapacity, { [label]: key, type: 'allocated_capacity' });
        give(aggregate.count, { [label]: key, type: 'total_count' });
        give(aggregate.capacity, { [label]: key, type: 'total_capacity' });
      }
    });
    catalog.gauge(`agones_fleet_${label}s`, `Totals of a ${label} over a Fleet.`, totals);
  }
}
