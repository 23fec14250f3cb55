import { hasReason, RegattaError } from '../errors.ts';
import type { Draft } from '../objects/meta.ts';
import type { Pod } from './pod.ts';

/** Kubernetes says Forbidden while an admission plug-in or a new quota is still starting up. */
const PASSING = /not yet ready to handle request|status unknown for quota/;

export const remedyForNoAccount = (namespace: string | undefined, account: unknown): string =>
  `Add "${namespace}" to the chart's gameservers.namespaces, or create the service account ` +
  `"${account}" there and bind it to the ClusterRole agones-sdk`;

function remedyFor(message: string, { metadata: { namespace }, spec }: Draft<Pod>): string {
  if (/error looking up service account/.test(message)) return remedyForNoAccount(namespace, spec.serviceAccountName);
  if (/exceeded quota/.test(message)) return `Raise the ResourceQuota of "${namespace}", or run fewer servers there`;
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
