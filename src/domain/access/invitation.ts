// Joining another installation takes a Secret and a policy, and nothing else.
import { POLICIES, SECRETS } from '../kinds.ts';
import type { AllocationPolicy } from '../multicluster/schema.ts';
import type { Secret } from '../objects/core.ts';
import type { Draft } from '../objects/meta.ts';

/** How to call the installation that invites. The certificates are in PEM. */
export interface Invitation {
  readonly endpoint: string;
  readonly namespace: string;
  readonly cert: string;
  readonly key: string;
  /** Absent means the system's roots. */
  readonly ca?: string;
}

/** What the installation that joins calls it, and how much it prefers it. */
export interface Place {
  readonly name: string;
  readonly namespace?: string;
  readonly priority: number;
  readonly weight: number;
  readonly labels?: Readonly<Record<string, string>>;
}

type ConnectionInfo = NonNullable<AllocationPolicy['spec']['connectionInfo']>;

export const toPolicy = (
  { name, namespace, labels, priority, weight }: Place,
  info: ConnectionInfo,
): Draft<AllocationPolicy> => ({
  apiVersion: POLICIES.apiVersion,
  kind: POLICIES.kind,
  metadata: { name, ...(namespace && { namespace }), ...(labels && { labels }) },
  spec: { priority, weight, connectionInfo: { clusterName: name, ...info } },
});

export function toJoinObjects(invitation: Invitation, place: Place): [Draft<Secret>, Draft<AllocationPolicy>] {
  const { endpoint, namespace, cert, key, ca } = invitation;
  const secretName = `allocator-client.${place.name}`;
  const secret = {
    apiVersion: SECRETS.apiVersion,
    kind: SECRETS.kind,
    metadata: { name: secretName, ...(place.namespace && { namespace: place.namespace }) },
    type: 'kubernetes.io/tls',
    data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key), ...(ca && { 'ca.crt': btoa(ca) }) },
  };
  return [secret, toPolicy(place, { namespace, secretName, allocationEndpoints: [endpoint] })];
}
