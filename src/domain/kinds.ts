import type { AllocationClaim } from './allocation/claim.ts';
import type { FleetAutoscaler } from './autoscaler/schema.ts';
import type { Fleet, GameServerSet } from './fleet/schema.ts';
import type { GameServer } from './gameserver/schema.ts';
import type { AllocationPolicy } from './multicluster/schema.ts';
import type { Event, Namespace, Node, Secret } from './objects/core.ts';
import type { KubeObject } from './objects/meta.ts';
import type { FleetRevision, GameServerFailure, GameServerLog } from './records/schema.ts';

/** Where objects of type T live in a Kubernetes-style API. */
export interface Kind<T extends KubeObject = KubeObject> {
  /** Empty for Kubernetes's core group. */
  readonly group: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly shortNames: readonly string[];
  readonly namespaced: boolean;
  /** Whether `status` is written apart from the rest, through a subresource. */
  readonly hasStatus: boolean;
  /** Never set: it carries the type. */
  readonly type?: T;
}

export function defineKind<T extends KubeObject>(group: string, kind: string, traits: Partial<Kind<T>> = {}): Kind<T> {
  return {
    group,
    apiVersion: group ? `${group}/v1` : 'v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    shortNames: [],
    namespaced: true,
    hasStatus: false,
    ...traits,
  };
}

export const GAME_SERVERS = defineKind<GameServer>('agones.dev', 'GameServer', { shortNames: ['gs'] });
export const SETS = defineKind<GameServerSet>('agones.dev', 'GameServerSet', {
  shortNames: ['gss', 'gsset'],
  hasStatus: true,
});
export const FLEETS = defineKind<Fleet>('agones.dev', 'Fleet', { shortNames: ['flt'], hasStatus: true });
export const AUTOSCALERS = defineKind<FleetAutoscaler>('autoscaling.agones.dev', 'FleetAutoscaler', {
  shortNames: ['fas'],
  hasStatus: true,
});
export const POLICIES = defineKind<AllocationPolicy>('multicluster.agones.dev', 'GameServerAllocationPolicy', {
  plural: 'gameserverallocationpolicies',
  shortNames: ['gsap'],
});
/** Created, answered and never stored. */
export const ALLOCATIONS = defineKind('allocation.agones.dev', 'GameServerAllocation', { shortNames: ['gsa'] });
/** Regatta's own bookkeeping, for idempotency keys. */
export const CLAIMS = defineKind<AllocationClaim>('regatta.dev', 'AllocationClaim');
export const REVISIONS = defineKind<FleetRevision>('regatta.dev', 'FleetRevision');
export const FAILURES = defineKind<GameServerFailure>('regatta.dev', 'GameServerFailure', { shortNames: ['gsf'] });
export const LOGS = defineKind<GameServerLog>('regatta.dev', 'GameServerLog');

export const NAMESPACES = defineKind<Namespace>('', 'Namespace', {
  shortNames: ['ns'],
  namespaced: false,
  hasStatus: true,
});
export const NODES = defineKind<Node>('', 'Node', { shortNames: ['no'], namespaced: false, hasStatus: true });
export const SECRETS = defineKind<Secret>('', 'Secret');
export const EVENTS = defineKind<Event>('', 'Event', { shortNames: ['ev'] });

export const CUSTOM_KINDS: readonly Kind[] = [GAME_SERVERS, SETS, FLEETS, AUTOSCALERS, POLICIES];
/** Those that the controller writes and users read. */
const RECORD_KINDS: readonly Kind[] = [REVISIONS, FAILURES, LOGS];
/** Those that need a CustomResourceDefinition. */
export const DEFINED_KINDS: readonly Kind[] = [...CUSTOM_KINDS, ...RECORD_KINDS, CLAIMS];
/** Those that are stored, and that users see. */
export const STORED_KINDS: readonly Kind[] = [...CUSTOM_KINDS, ...RECORD_KINDS, NAMESPACES, NODES, SECRETS, EVENTS];

/** As Kubernetes names a resource in messages: `fleets.agones.dev`, `secrets`. */
export const resourceNameOf = ({ plural, group }: Kind): string => (group ? `${plural}.${group}` : plural);
