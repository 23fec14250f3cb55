import { endpointsOf, namespaceOf } from './order.ts';
import type { AllocationPolicy } from './schema.ts';

interface Asker {
  readonly namespace: string;
  readonly isConfined?: boolean;
}

/** Nothing if the request may follow the policy. What it may do in another cluster is for that cluster's credential to say. */
export function whyOffLimits(policy: AllocationPolicy, { namespace, isConfined }: Asker): string | undefined {
  const leavesNamespace = endpointsOf(policy).length === 0 && namespaceOf(policy) !== namespace;
  return isConfined && leavesNamespace ? `this credential is confined to the namespace ${namespace}` : undefined;
}
