import { buildFailingOf } from '../../domain/fleet/build-failing.ts';
import { counted } from '../../domain/helpers/counted.ts';
import { AUTOSCALERS, FLEETS } from '../../domain/kinds.ts';
import { keyOf } from '../../domain/objects/meta.ts';
import { containerStallOf } from '../../domain/pod/stall.ts';
import { type Check, type Finding, ifAllowed, nameOf, type Patient, problem, warning } from './check.ts';

const checkCrashes: Check = async (patient) =>
  (await patient.list(FLEETS)).flatMap((fleet) => {
    const failing = buildFailingOf(fleet);
    if (!failing) return [];
    const which = `${fleet.metadata.name} -n ${fleet.metadata.namespace}`;
    const fix = `"regatta describe fleet ${which}" names servers for "regatta logs"; "regatta rollout undo ${which}" goes back`;
    return problem(`${nameOf(fleet)}: ${failing.message}`, fix);
  });

async function checkContainers(patient: Patient): Promise<Finding[]> {
  if (!(await patient.hasPods())) return [];
  const stalled = (await patient.pendingPods()).flatMap((pod) => {
    const stall = containerStallOf(pod);
    return stall ? { pod, ...stall } : [];
  });
  const [first] = stalled;
  if (!first) return [];
  return [
    problem(`${counted(stalled.length, 'server')} cannot start. In ${nameOf(first.pod)}, ${first.why}`, first.fix),
  ];
}

export const checkBuilds: Check = async (patient) => [
  ...(await checkCrashes(patient)),
  ...(await ifAllowed("the games' Pods", () => checkContainers(patient))),
];

export const checkAutoscalers: Check = async (patient) => {
  const fleets = new Set((await patient.list(FLEETS)).map(({ metadata }) => keyOf(metadata)));
  const warningsOf = await patient.warnings();
  return (await patient.list(AUTOSCALERS)).flatMap((autoscaler) => {
    const { metadata, spec, status } = autoscaler;
    const subject = nameOf(autoscaler);
    if (!fleets.has(keyOf({ namespace: metadata.namespace, name: spec.fleetName }))) {
      return problem(`${subject} names no Fleet: "${spec.fleetName}"`, 'Correct spec.fleetName, or apply the Fleet');
    }
    const latest = (isLimit: boolean) =>
      warningsOf(autoscaler).find(({ reason }) => (reason === 'ScalingLimited') === isLimit)?.message;
    if (status?.ableToScale === false) {
      const fix = 'Correct spec.policy, or the webhook or module that it calls. Until then the Fleet keeps its size';
      return problem(`${subject} cannot scale: ${latest(false) ?? 'no Event that says why could be read'}`, fix);
    }
    // Resting at the minimum is what an idle Fleet does.
    const limit = latest(true);
    if (!status?.scalingLimited || !limit?.endsWith(`maximum size of ${status.desiredReplicas}`)) return [];
    return warning(`${subject}: ${limit}`, "Raise the policy's maxReplicas or maxCapacity, or matches may be refused");
  });
};
