import { scaleIntOrPercent } from '../objects/int-or-percent.ts';
import { type Draft, isDeleting, toControllerReference } from '../objects/meta.ts';
import { BUILD_ANNOTATION, FLEET_LABEL, SURGE_ANNOTATION } from '../objects/well-known.ts';
import { annotationsWith, type BuildRecord } from './build-record.ts';
import type { Fleet, GameServerSet } from './schema.ts';
import { digestOf, isSameTemplate } from './template.ts';

/** One set of a Fleet, in numbers. */
export interface Build {
  /** Its `spec.replicas`. */
  readonly wanted: number;
  /** Its servers, but for those that are leaving or being replaced. */
  readonly replicas: number;
  /** Ready, on a node that is not lost. */
  readonly ready: number;
  /** Allocated or Reserved. */
  readonly held: number;
  /** One of its servers has stayed in service. Until then, those that are Ready are not relied on. */
  readonly hasServed: boolean;
  readonly isFailing: boolean;
  /** Its servers can start only where old ones give way. */
  readonly needsRoom: boolean;
  /** The spare servers that it kept before the rollout began. */
  readonly formerBuffer: number;
}

export interface RolloutPlan {
  readonly active: number;
  /** In the order that they were given. */
  readonly old: readonly number[];
}

export const NEW_BUILD: Build = {
  wanted: 0,
  replicas: 0,
  ready: 0,
  held: 0,
  hasServed: false,
  isFailing: false,
  needsRoom: false,
  formerBuffer: 0,
};

const DEFAULT_STEP = '25%';

/** A mutating webhook may have rewritten the set's template, so what it was made from counts too. */
export const runsBuildOf = (
  set: GameServerSet,
  { spec }: { readonly spec: Pick<Fleet['spec'], 'template'> },
): boolean =>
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
 * The place in `old` of the build that stands in while the active one cannot serve, or -1. `lastServed` is the place of
 * the last one that served. A build that has served is never given up for one that was already retired.
 */
export function fallbackAmong(old: readonly Build[], active: Build, lastServed: number): number {
  const inUse = old.findIndex(({ wanted, hasServed }) => wanted > 0 && hasServed);
  if (inUse >= 0 || active.hasServed) return inUse;
  return lastServed >= 0 ? lastServed : old.findIndex(({ ready, held, isFailing }) => ready + held > 0 && !isFailing);
}

/**
 * Old sets keep the Ready servers that the active one has yet to make up: the whole buffer until it has shown that it
 * serves, and again whenever it fails. Meanwhile the fallback replaces those that matches take.
 */
function planOldSets(fleet: Fleet, active: Build, old: readonly Build[], fallback: number): number[] {
  const buffer = Math.max(0, fleet.spec.replicas - active.held - sum(old, ({ held }) => held));
  const isServing = active.hasServed && !active.isFailing && active.ready > 0;
  const unavailable = isServing || active.needsRoom ? Math.max(1, maxUnavailableOf(fleet, buffer)) : 0;
  let lacking = Math.max(0, buffer - unavailable - (active.hasServed ? active.ready : 0));
  const kept = old.map(({ wanted, ready, held, hasServed, isFailing }) => {
    const keep = isFailing && !hasServed ? 0 : Math.max(0, Math.min(lacking, ready, wanted - held));
    lacking -= keep;
    return keep;
  });
  return old.map(({ held, formerBuffer }, index) => {
    const ready = kept[index] ?? 0;
    // A Fleet that grows as it changes its build grows with the new one, unless that fails.
    const most = active.isFailing ? Number.POSITIVE_INFINITY : active.hasServed ? 0 : formerBuffer;
    const keep = index === fallback ? Math.max(ready, Math.min(ready + lacking, most)) : ready;
    return keep > 0 ? held + keep : 0;
  });
}

/** How many servers each set should have. `old` is newest first. */
export function planRollout(fleet: Fleet, active: Build, old: readonly Build[], fallback: number): RolloutPlan {
  const { replicas, strategy } = fleet.spec;
  const atRest = atRestOf(
    replicas,
    sum(old, ({ held }) => held),
  );
  const isFallingBack = active.isFailing && fallback >= 0;
  if (old.length === 0 || (strategy?.type === 'Recreate' && !isFallingBack)) {
    return { active: atRest, old: old.map(() => 0) };
  }

  const oldWanted = planOldSets(fleet, active, old, fallback);
  const surge = scaleIntOrPercent(strategy?.rollingUpdate?.maxSurge ?? DEFAULT_STEP, replicas, 'up');
  const room = replicas + surge - sum(old, (build, index) => Math.max(oldWanted[index] ?? 0, build.replicas));
  const most = fleet.metadata.annotations?.[SURGE_ANNOTATION] === 'true' ? replicas : atRest;
  // A failing build hands its room back, but for one server with which to try again.
  const least = isFallingBack
    ? Math.max(active.held + 1, Math.min(active.wanted, active.held + active.ready + 1))
    : active.wanted;
  return { active: Math.max(Math.min(room, most), Math.min(least, atRest)), old: oldWanted };
}

/** The plan, but shrinking no set further than would be right at the size that the Fleet is about to have. */
export function planRolloutToward(
  size: number,
  ...[fleet, active, old, fallback]: Parameters<typeof planRollout>
): RolloutPlan {
  const plan = planRollout(fleet, active, old, fallback);
  if (size <= fleet.spec.replicas) return plan;
  const coming = planRollout({ ...fleet, spec: { ...fleet.spec, replicas: size } }, active, old, fallback);
  const spared = ({ wanted }: Build, now = 0, soon = 0) => Math.max(now, Math.min(soon, wanted));
  return {
    active: spared(active, plan.active, coming.active),
    old: old.map((build, index) => spared(build, plan.old[index], coming.old[index])),
  };
}

/** What a set takes from its Fleet without a rollout. */
export const inheritedFrom = ({ spec }: Fleet) => ({
  scheduling: spec.scheduling,
  priorities: spec.priorities ?? undefined,
  allocationOverflow: spec.allocationOverflow ?? undefined,
});

export function toSetDraft(fleet: Fleet, replicas: number, record: BuildRecord): Draft<GameServerSet> {
  const { name, namespace } = fleet.metadata;
  const { template } = fleet.spec;
  return {
    apiVersion: fleet.apiVersion,
    kind: 'GameServerSet',
    metadata: {
      generateName: `${name}-`,
      namespace,
      labels: { ...template.metadata?.labels, [FLEET_LABEL]: name },
      annotations: {
        ...annotationsWith(template.metadata?.annotations, record),
        [BUILD_ANNOTATION]: digestOf(template),
      },
      ownerReferences: [toControllerReference(fleet)],
    },
    spec: { replicas, ...inheritedFrom(fleet), template },
  };
}
