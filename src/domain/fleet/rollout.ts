import { scaleIntOrPercent } from '../objects/int-or-percent.ts';
import { type Draft, isDeleting, toControllerReference } from '../objects/meta.ts';
import { BUILD_ANNOTATION, FLEET_LABEL, SURGE_ANNOTATION } from '../objects/well-known.ts';
import type { Fleet, GameServerSet } from './schema.ts';
import { digestOf, isSameTemplate } from './template.ts';

/** One set of a Fleet, in numbers. */
export interface Build {
  /** Its `spec.replicas`. */
  readonly wanted: number;
  /** Its servers, but for those that are leaving. */
  readonly replicas: number;
  readonly ready: number;
  /** Allocated or Reserved. */
  readonly held: number;
  /** Its newest servers failed before they were Ready. */
  readonly isFailing: boolean;
}

export interface RolloutPlan {
  readonly active: number;
  /** In the order that they were given. */
  readonly old: readonly number[];
}

export const NEW_BUILD: Build = { wanted: 0, replicas: 0, ready: 0, held: 0, isFailing: false };

const DEFAULT_STEP = '25%';

/** A mutating webhook may have rewritten the set's template, so what it was made from counts too. */
export const runsBuildOf = (set: GameServerSet, { spec }: Fleet): boolean =>
  isSameTemplate(set.spec.template, spec.template) ||
  set.metadata.annotations?.[BUILD_ANNOTATION] === digestOf(spec.template);

/** Of a Fleet's sets, oldest first, the one that runs its current build. */
export const activeSetOf = (fleet: Fleet, sets: readonly GameServerSet[]): GameServerSet | undefined =>
  sets.find((set) => !isDeleting(set) && runsBuildOf(set, fleet));

/** The size of the current build once it is rolled out: old matches count towards the Fleet's. */
export const atRestOf = (replicas: number, oldHeld: number): number => Math.max(0, replicas - oldHeld);

export const maxUnavailableOf = (fleet: Fleet, total: number): number =>
  scaleIntOrPercent(fleet.spec.strategy?.rollingUpdate?.maxUnavailable ?? DEFAULT_STEP, total, 'down');

const sum = <T>(items: readonly T[], read: (item: T, index: number) => number): number =>
  items.reduce((total, item, index) => total + read(item, index), 0);

/**
 * Old sets keep just the Ready servers that the active one has yet to make up. They only shrink, unless the new build
 * is failing: then the newest old one that still works refills the buffer as matches use it.
 */
function planOldSets(fleet: Fleet, active: Build, old: readonly Build[]): number[] {
  const buffer = Math.max(0, fleet.spec.replicas - active.held - sum(old, ({ held }) => held));
  let lacking = Math.max(0, buffer - Math.max(1, maxUnavailableOf(fleet, buffer)) - active.ready);
  const kept = old.map(({ wanted, ready, held }) => {
    const keep = Math.max(0, Math.min(lacking, ready, wanted - held));
    lacking -= keep;
    return keep;
  });
  const fallback = active.isFailing ? old.findIndex(({ wanted, isFailing }) => wanted > 0 && !isFailing) : -1;
  return old.map(({ held }, index) => {
    const keep = (kept[index] ?? 0) + (index === fallback ? lacking : 0);
    return keep > 0 ? held + keep : 0;
  });
}

/** How many servers each set should have. `old` is newest first. */
export function planRollout(fleet: Fleet, active: Build, old: readonly Build[]): RolloutPlan {
  const { replicas, strategy } = fleet.spec;
  const atRest = atRestOf(
    replicas,
    sum(old, ({ held }) => held),
  );
  if (old.length === 0 || strategy?.type === 'Recreate') return { active: atRest, old: old.map(() => 0) };

  const oldWanted = planOldSets(fleet, active, old);
  const surge = scaleIntOrPercent(strategy?.rollingUpdate?.maxSurge ?? DEFAULT_STEP, replicas, 'up');
  const room = replicas + surge - sum(old, (build, index) => Math.max(oldWanted[index] ?? 0, build.replicas));
  const most = fleet.metadata.annotations?.[SURGE_ANNOTATION] === 'true' ? replicas : atRest;
  return { active: Math.max(Math.min(room, most), Math.min(active.wanted, atRest)), old: oldWanted };
}

/** What a set takes from its Fleet without a rollout. */
export const inheritedFrom = ({ spec }: Fleet) => ({
  scheduling: spec.scheduling,
  priorities: spec.priorities ?? undefined,
  allocationOverflow: spec.allocationOverflow ?? undefined,
});

export function toSetDraft(fleet: Fleet, replicas: number): Draft<GameServerSet> {
  const { name, namespace } = fleet.metadata;
  const { template } = fleet.spec;
  return {
    apiVersion: fleet.apiVersion,
    kind: 'GameServerSet',
    metadata: {
      generateName: `${name}-`,
      namespace,
      labels: { ...template.metadata?.labels, [FLEET_LABEL]: name },
      annotations: { ...template.metadata?.annotations, [BUILD_ANNOTATION]: digestOf(template) },
      ownerReferences: [toControllerReference(fleet)],
    },
    spec: { replicas, ...inheritedFrom(fleet), template },
  };
}
