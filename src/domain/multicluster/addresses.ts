import { ignoring } from '../errors.ts';
import type { Secret } from '../objects/core.ts';
import type { ObjectRef } from '../objects/meta.ts';
import { endpointsOf } from './order.ts';
import type { AllocationPolicy } from './schema.ts';

const decode = (base64: string | null | undefined): string => Buffer.from(base64 ?? '', 'base64').toString();

/** A policy's endpoints in order, each with the PEM texts to call it with; or the mistake that prevents a call. */
export async function readAddresses(policy: AllocationPolicy, getSecret: (ref: ObjectRef) => Promise<Secret>) {
  const { namespace } = policy.metadata;
  const { secretName: name, serverCa } = policy.spec.connectionInfo ?? {};
  if (!name) return 'it has endpoints but no connectionInfo.secretName for the client certificate';
  const secret = await getSecret({ namespace, name }).catch(ignoring('NotFound'));
  if (!secret) return `Secret "${namespace}/${name}" does not exist`;
  const [cert, key] = [decode(secret.data?.['tls.crt']), decode(secret.data?.['tls.key'])];
  if (!cert || !key) return `Secret "${namespace}/${name}" must hold both tls.crt and tls.key`;
  const ca = [decode(serverCa), decode(secret.data?.['ca.crt'])].filter(Boolean).join('\n');
  return endpointsOf(policy).map((endpoint) => ({ endpoint, cert, key, ca }));
}
