import type { FleetAutoscaler } from '../../domain/autoscaler/schema.ts';
import type { Advisers } from '../../ports/advisers.ts';
import type { Demand } from '../../ports/demand.ts';
import type { Cache } from '../../reconcile/cache.ts';
import type { Context } from '../context.ts';

export interface AutoscalingSetup {
  readonly autoscalers: Cache<FleetAutoscaler>;
  readonly demand: Demand;
  readonly advisers: Advisers;
}

export type AutoscalingContext = Context & AutoscalingSetup;
