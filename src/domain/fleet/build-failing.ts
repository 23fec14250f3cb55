import type { Condition, Fleet, GameServerSet } from './schema.ts';

export const BUILD_FAILING = 'BuildFailing';

const subjectOf = (set: GameServerSet): string => `Servers of GameServerSet ${set.metadata.name} `;

export const toBuildFailing = (set: GameServerSet, why: string, lastTransitionTime: string): Condition => ({
  type: BUILD_FAILING,
  status: 'True',
  reason: 'FailedBeforeReady',
  message: `${subjectOf(set)}fail before they are Ready: ${why}`,
  lastTransitionTime,
});

export const buildFailingOf = (fleet: Fleet): Condition | undefined =>
  fleet.status?.conditions?.find(({ type }) => type === BUILD_FAILING);

/** A Fleet's status trails its spec, so for a moment the condition may be about the build that was just replaced. */
export const isAboutSet = (condition: Condition, set: GameServerSet): boolean =>
  condition.message.startsWith(subjectOf(set));
