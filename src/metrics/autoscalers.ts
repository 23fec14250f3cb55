import type { FleetAutoscaler } from '../domain/autoscaler/schema.ts';
import { percentOf } from '../domain/objects/int-or-percent.ts';
import { isDeleting } from '../domain/objects/meta.ts';
import type { Catalog, Read } from './catalog.ts';
import type { Sources } from './sources.ts';

export function observeAutoscalers(catalog: Catalog, { autoscalers }: Sources): void {
  const gauge = (ending: string, help: string, readOf: (autoscaler: FleetAutoscaler) => Read<number>) =>
    catalog.gauge(`agones_fleet_autoscalers_${ending}`, help, (give) => {
      for (const autoscaler of autoscalers.values()) {
        if (isDeleting(autoscaler)) continue;
        const { name, namespace = '' } = autoscaler.metadata;
        const own = { name, namespace, fleet_name: autoscaler.spec.fleetName };
        readOf(autoscaler)((value, labels) => give(value, own, labels));
      }
    });

  for (const [ending, field, help] of [
    ['current_replicas_count', 'currentReplicas', 'Replicas that the autoscaler last saw.'],
    ['desired_replicas_count', 'desiredReplicas', 'Replicas that the autoscaler wants.'],
    ['able_to_scale', 'ableToScale', '1 if the autoscaler can scale its Fleet.'],
    ['limited', 'scalingLimited', '1 if a minimum or maximum holds the autoscaler back.'],
  ] as const) {
    gauge(ending, help, (autoscaler) => (give) => give(Number(autoscaler.status?.[field] ?? 0)));
  }

  gauge('buffer_limits', 'The limits of a Buffer policy.', ({ spec: { policy } }) => (give) => {
    if (!policy.buffer) return;
    give(policy.buffer.minReplicas ?? 0, { type: 'min' });
    give(policy.buffer.maxReplicas, { type: 'max' });
  });
  gauge('buffer_size', 'The size of a Buffer policy.', ({ spec: { policy } }) => (give) => {
    const size = policy.buffer?.bufferSize;
    if (typeof size === 'number') give(size, { type: 'count' });
    else if (size) give(percentOf(size) ?? 0, { type: 'percentage' });
  });
}
