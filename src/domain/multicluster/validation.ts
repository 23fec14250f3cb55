import type { FieldCause } from '../errors.ts';
import { checkCaBundle } from '../objects/certificates.ts';
import type { Draft } from '../objects/meta.ts';
import { checkText } from '../objects/names.ts';
import type { AllocationPolicy } from './schema.ts';

const HOST_AND_PORT = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::[1-9]\d*)?$/i;

const endpointFault = (endpoint: string): string | undefined =>
  HOST_AND_PORT.test(endpoint) && URL.canParse(`https://${endpoint}`)
    ? undefined
    : 'must be a host or host:port, with no scheme or path, and with an IPv6 address in brackets';

/** Syntax only: the Secret and the remote cluster may come later than the policy. */
export function checkAllocationPolicy({ spec: { connectionInfo } }: Draft<AllocationPolicy>): FieldCause[] {
  const path = 'spec.connectionInfo';
  return [
    ...(connectionInfo?.allocationEndpoints ?? []).flatMap((endpoint, index) =>
      checkText(endpoint, `${path}.allocationEndpoints[${index}]`, endpointFault),
    ),
    ...checkCaBundle(connectionInfo?.serverCa, `${path}.serverCa`),
  ];
}
