// The one admission of every stored kind. The webhooks and the standalone API both call it.

import type * as z from 'zod';
import { claimSpec } from '../allocation/claim.ts';
import { withAutoscalerDefaults } from '../autoscaler/defaults.ts';
import { autoscalerSpec, autoscalerStatus } from '../autoscaler/schema.ts';
import { checkAutoscaler } from '../autoscaler/validation.ts';
import { type FieldCause, RegattaError } from '../errors.ts';
import { withFleetDefaults } from '../fleet/defaults.ts';
import { fleetSpec, fleetStatus, setSpec, setStatus } from '../fleet/schema.ts';
import { checkFleet, checkSet } from '../fleet/validation.ts';
import { withGameServerDefaults } from '../gameserver/defaults.ts';
import { withEarlierPorts } from '../gameserver/ports.ts';
import { gameServerFields } from '../gameserver/schema.ts';
import { checkGameServer, checkListSizes, type SpecRules } from '../gameserver/validation.ts';
import { checkBuild, withBuildDefaults } from '../gameserver/world-build.ts';
import { isSameJson } from '../helpers/equal.ts';
import { isFields } from '../helpers/fields.ts';
import * as kinds from '../kinds.ts';
import { policySpec } from '../multicluster/schema.ts';
import { checkAllocationPolicy } from '../multicluster/validation.ts';
import { required, toInvalidError } from '../objects/causes.ts';
import { conform } from '../objects/conform.ts';
import type { Kind } from '../objects/kind.ts';
import type { Draft, KubeObject } from '../objects/meta.ts';
import { envelopeOf, podTemplate } from '../objects/pod-schema.ts';
import { valueAt } from '../objects/selector.ts';
import { failureSpec, logSpec, matchEventSpec, revisionSpec } from '../records/schema.ts';
import { checkRegattaAnnotations } from './annotations.ts';
import {
  checkConfigMap,
  checkSecret,
  configMapFields,
  eventFields,
  namespaceFields,
  nodeFields,
  secretFields,
  withSecretDefaults,
} from './core-kinds.ts';
import { checkMetadata } from './metadata.ts';

export interface AdmissionOptions<T extends KubeObject = KubeObject> extends SpecRules {
  /** The stored object, on an update. */
  readonly previous?: T;
  readonly subresource?: 'status';
  readonly nowMs: number;
  /** Let a Pod template hold fields that Regatta does not know, such as those of a newer Kubernetes. */
  readonly keepUnknownPodFields?: boolean;
}

interface Rules<T extends KubeObject> {
  readonly schema: z.ZodObject;
  withDefaults?(object: Draft<T>, previous: T | undefined): Draft<T>;
  check?(object: Draft<T>, options: AdmissionOptions<T>): Iterable<FieldCause>;
}

const rule = <T extends KubeObject>(kind: Kind<T>, fields: z.ZodRawShape, rules: Omit<Rules<T>, 'schema'> = {}) =>
  [kind, { schema: envelopeOf(kind, fields), ...rules }] as [Kind, Rules<KubeObject>];

const RULES = new Map([
  rule(kinds.GAME_SERVERS, gameServerFields, {
    withDefaults: (server, previous) =>
      previous
        ? withBuildDefaults({ ...server, spec: withEarlierPorts(server.spec, previous.spec) }, previous)
        : withGameServerDefaults(server),
    // Controllers write what a new server may not have, such as the host port of a Dynamic port.
    check: (server, options) => {
      // A new server's status copies its spec, so a fault there is named once.
      const oversized = [...checkListSizes(server.spec, 'spec', options)];
      if (oversized.length === 0) oversized.push(...checkListSizes(server.status, 'status', options));
      if (oversized.length > 0) return oversized;
      if (!options.previous) return checkGameServer(server, options);
      if (!server.status?.state) return [required('status.state', 'an update must keep the status')];
      return checkBuild(server, options.previous, options);
    },
  }),
  rule(
    kinds.SETS,
    { spec: setSpec, status: setStatus.optional() },
    { check: (set, options) => checkSet(set, options.previous, options) },
  ),
  rule(
    kinds.FLEETS,
    { spec: fleetSpec, status: fleetStatus.optional() },
    {
      withDefaults: (fleet, previous) => withFleetDefaults(fleet, !previous),
      check: (fleet, options) => checkFleet(fleet, options.previous, options),
    },
  ),
  rule(
    kinds.AUTOSCALERS,
    { spec: autoscalerSpec, status: autoscalerStatus.optional() },
    {
      withDefaults: withAutoscalerDefaults,
      check: (autoscaler, { previous, nowMs }) => checkAutoscaler(autoscaler, previous, nowMs),
    },
  ),
  rule(kinds.POLICIES, { spec: policySpec }, { check: checkAllocationPolicy }),
  rule(kinds.CLAIMS, { spec: claimSpec }),
  rule(kinds.REVISIONS, { spec: revisionSpec }),
  rule(kinds.FAILURES, { spec: failureSpec }),
  rule(kinds.LOGS, { spec: logSpec }),
  rule(kinds.MATCH_EVENTS, { spec: matchEventSpec }),
  rule(kinds.SECRETS, secretFields, {
    withDefaults: withSecretDefaults,
    check: (secret, { previous }) => checkSecret(secret, previous),
  }),
  rule(kinds.CONFIG_MAPS, configMapFields, { check: (map, { previous }) => checkConfigMap(map, previous) }),
  rule(kinds.NAMESPACES, namespaceFields),
  rule(kinds.NODES, nodeFields),
  rule(kinds.EVENTS, eventFields),
]);

function rulesOf<T extends KubeObject>(kind: Kind<T>): Rules<T> {
  const rules = RULES.get(kind);
  if (!rules) throw new RegattaError('BadRequest', `a ${kind.kind} cannot be stored`);
  return rules as Rules<T>;
}

/** The whole object, as a client may write it. */
export const schemaOf = (kind: Kind): z.ZodObject => rulesOf(kind).schema;

function nameOf(object: unknown): string {
  const name = valueAt(object, 'metadata.name');
  return typeof name === 'string' ? name : '';
}

/** The first half of `admit`, as a mutating webhook needs it: the shape is checked and the defaults are filled in. */
export function withDefaults<T extends KubeObject>(
  kind: Kind<T>,
  input: unknown,
  { previous, subresource, keepUnknownPodFields }: AdmissionOptions<T>,
): Draft<T> {
  const rules = rulesOf(kind);
  // A store disregards this status, so whatever the client echoes there must not get its write refused.
  const ignoresStatus = kind.hasStatus && kind.group !== '' && !subresource && isFields(input);
  const written = ignoresStatus ? { ...input, status: undefined } : input;
  const read = conform(rules.schema, written, '', keepUnknownPodFields ? podTemplate : undefined);
  if (read.causes) throw toInvalidError(kind, nameOf(input), read.causes);
  const object = read.value as Draft<T>;
  return subresource || !rules.withDefaults ? object : rules.withDefaults(object, previous);
}

/** The object as it should be stored. Throws `Invalid`, with a cause for each fault. Never changes its input. */
export function admit<T extends KubeObject>(kind: Kind<T>, input: unknown, options: AdmissionOptions<T>): Draft<T> {
  const object = withDefaults(kind, input, options);
  if (options.subresource) return object;
  // Annotations that have outgrown their limit must not keep a server from changing its state.
  const areKept = isSameJson(object.metadata.annotations, options.previous?.metadata.annotations);
  const causes = [
    ...checkMetadata(kind, areKept ? { ...object.metadata, annotations: undefined } : object.metadata),
    ...(rulesOf(kind).check?.(object, options) ?? []),
    ...checkRegattaAnnotations(kind, object, options.previous),
  ];
  if (causes.length > 0) throw toInvalidError(kind, nameOf(object), causes);
  return object;
}
