import type { Draft } from '../objects/meta.ts';
import type { FleetAutoscaler } from './schema.ts';

export const withAutoscalerDefaults = (autoscaler: Draft<FleetAutoscaler>): Draft<FleetAutoscaler> => ({
  ...autoscaler,
  spec: {
    ...autoscaler.spec,
    sync: { type: 'FixedInterval', fixedInterval: { seconds: autoscaler.spec.sync?.fixedInterval?.seconds ?? 30 } },
  },
});
