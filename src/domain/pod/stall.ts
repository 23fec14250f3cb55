import type { Pod } from './pod.ts';

const WRONG_IMAGE = "Check the image's name and tag, and imagePullSecrets";
const WRONG_SETTING = 'Create the Secret or ConfigMap that it names, or correct the container';

/** A container also waits in the ordinary course of starting, for other reasons than these. */
const FIXES = new Map([
  ['ErrImagePull', WRONG_IMAGE],
  ['ImagePullBackOff', WRONG_IMAGE],
  ['ErrImageNeverPull', WRONG_IMAGE],
  ['InvalidImageName', WRONG_IMAGE],
  ['CreateContainerConfigError', WRONG_SETTING],
  ['CreateContainerError', WRONG_SETTING],
]);

/** Why a container cannot be made. The kubelet tries for ever, so the server never fails and nothing else says why. */
export function containerStallOf({ status }: Pod): { why: string; fix: string } | undefined {
  for (const { name, state } of [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]) {
    const { reason = '', message = '' } = state?.waiting ?? {};
    const fix = FIXES.get(reason);
    if (fix) return { why: `the container "${name}" cannot start (${reason}): ${message}`, fix };
  }
}

/** What the scheduler says, if no node will take the Pod. */
export const whyUnscheduled = ({ status }: Pod): string | undefined =>
  status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False')?.message;
