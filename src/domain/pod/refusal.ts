import { hasReason, RegattaError } from '../errors.ts';
import type { Container } from '../objects/core.ts';
import type { Draft } from '../objects/meta.ts';
import { parseQuantityNanos } from '../objects/quantity.ts';
import { type Pod, SIDECAR_NAME } from './pod.ts';

/** Kubernetes says Forbidden while an admission plug-in or a new quota is still starting up. */
const PASSING = /not yet ready to handle request|status unknown for quota/;

export const BUDGET_NAME = 'agones-gameserver-safe-to-evict-false';
export const UNSAFE_TO_EVICT = { key: 'agones.dev/safe-to-evict', value: 'false' };

export const isForFullQuota = (message: string): boolean => message.includes('exceeded quota');

/** Without the budget, draining a node evicts its matches. */
export const commandForBudget = (namespace: string | undefined): string =>
  `kubectl -n ${namespace} create poddisruptionbudget ${BUDGET_NAME} ` +
  `--selector ${UNSAFE_TO_EVICT.key}=${UNSAFE_TO_EVICT.value} --max-unavailable 0%`;

export const remedyForNoAccount = (namespace: string | undefined, account: unknown): string =>
  `Add "${namespace}" to the chart's gameservers.namespaces. Or create the service account "${account}" there, bind it ` +
  `to the ClusterRole agones-sdk, and keep drains from evicting matches: ${commandForBudget(namespace)}`;

const LIMIT_RANGE = /(minimum|maximum) (\S+) usage per (Container|Pod)|(\S+) max limit to request ratio per Container/;

/** A LimitRange's refusal names no container, but it gives the amount. */
function remedyForLimitRange(message: string, { metadata, spec }: Draft<Pod>): string {
  const [, , bounded, , ratioOf] = LIMIT_RANGE.exec(message) ?? [];
  const resource = bounded ?? ratioOf ?? '';
  const [, amount] = /but (?:request|limit) is ([^\s,\]]+)/.exec(message) ?? [];
  const side = /(?:but|No) (request|limit) is/.exec(message)?.[1] ?? 'limit';
  const field = side === 'request' ? 'requests' : 'limits';
  const hasAmount = ({ resources }: Container) =>
    amount !== undefined && parseQuantityNanos(String(resources?.[field]?.[resource])) === parseQuantityNanos(amount);
  const culprits = [...(spec.initContainers ?? []), ...spec.containers].filter(hasAmount);
  const value = `the chart's agones.image.sdk.${resource}${side === 'request' ? 'Request' : 'Limit'}, for the sidecar`;
  const places = (culprits.length > 0 ? culprits : [{ name: SIDECAR_NAME }, ...spec.containers]).map(({ name }) =>
    name === SIDECAR_NAME ? value : `the resources of the container "${name}"`,
  );
  return `Change ${places.join(culprits.length > 0 ? ', and ' : ', or ')}; or change the LimitRange of "${metadata.namespace}"`;
}

function remedyFor(message: string, pod: Draft<Pod>): string {
  const { namespace } = pod.metadata;
  if (/error looking up service account/.test(message))
    return remedyForNoAccount(namespace, pod.spec.serviceAccountName);
  if (LIMIT_RANGE.test(message)) return remedyForLimitRange(message, pod);
  if (isForFullQuota(message)) return `Raise the ResourceQuota of "${namespace}", or run fewer servers there`;
  if (/failed quota/.test(message)) {
    return "Set those resources on every container; the sidecar's are the chart's agones.image.sdk values";
  }
  if (/violates PodSecurity/.test(message)) {
    return (
      `Change spec.template to meet that level, or change the label pod-security.kubernetes.io/enforce of "${namespace}". ` +
      'Only the level "privileged" allows host ports; portPolicy None needs none'
    );
  }
  if (/being terminated/.test(message)) return 'Use another namespace';
  return "Correct the GameServer's spec.template, or the policy that refuses it";
}

/** What a failure to create a Pod means for its GameServer: `Invalid` and `Forbidden` are final, all else may pass. */
export function explainRefusal(error: unknown, pod: Draft<Pod>): unknown {
  // A Conflict here is two Pods racing for one quota, not a taken port.
  if (hasReason(error, 'Conflict') || (hasReason(error, 'Forbidden') && PASSING.test(error.message))) {
    return new RegattaError('ServiceUnavailable', error.message, { cause: error });
  }
  // BadRequest is how a policy webhook says no, and how the API server reports a value of the wrong type.
  if (!hasReason(error, 'Forbidden', 'Invalid', 'BadRequest', 'RequestEntityTooLarge')) return error;
  const message = `The Pod was refused: ${error.message}. ${remedyFor(error.message, pod)}`;
  return new RegattaError(error.reason === 'Forbidden' ? 'Forbidden' : 'Invalid', message, { cause: error });
}
