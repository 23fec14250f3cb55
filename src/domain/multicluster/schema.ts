import * as z from 'zod';
import type { Immutable, KubeObject } from '../objects/meta.ts';
import { int32, int64 } from '../objects/schema.ts';

export const policySpec = z.strictObject({
  priority: int32,
  weight: int64,
  connectionInfo: z
    .strictObject({
      namespace: z.string(),
      clusterName: z.string().optional(),
      secretName: z.string().optional(),
      allocationEndpoints: z.array(z.string()).nullish(),
      serverCa: z.base64().nullish(),
    })
    .optional(),
});

export interface AllocationPolicy extends KubeObject {
  readonly spec: Immutable<z.infer<typeof policySpec>>;
}
