import type { AllocationRequest } from '../domain/allocation/request.ts';
import { admitAllocation } from '../domain/allocation/spec.ts';
import { type Survey, survey } from '../domain/allocation/survey.ts';
import { hasReason } from '../domain/errors.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import type { Draft, KubeObject } from '../domain/objects/meta.ts';
import type { Connection } from '../manage/connection.ts';
import type { Store } from '../ports/store.ts';
import { note, plain, warn } from '../terminal/output.ts';

async function surveyAll(store: Store, { namespace, selectors }: AllocationRequest): Promise<Survey[]> {
  const surveys: Survey[] = [];
  for (const selector of selectors) {
    surveys.push(survey(selector, (await store.list(GAME_SERVERS, { namespace, labels: selector })).items));
  }
  return surveys;
}

/** What each selector matches. Which server is best is for the allocator to say, in a dry run. */
export async function surveySelectors({ store, namespace }: Connection, allocation: Draft<KubeObject>) {
  const { request } = admitAllocation(allocation, allocation.metadata.namespace ?? namespace);
  if (request.policySelector) {
    note(`The counts are of the namespace ${request.namespace} here; the policies may look elsewhere.`);
  }
  return surveyAll(store, request).catch((error) => {
    if (!hasReason(error, 'Forbidden')) throw error;
    warn(`what each selector matches cannot be shown: ${error.message}`);
    return undefined;
  });
}

export const toSurveyLines = (surveys: readonly Survey[] = []): string[] =>
  surveys.map(({ selector, explanation }, index) => plain(`selector ${index} (${selector}): ${explanation}`));
