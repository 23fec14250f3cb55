import { planSteps } from '../domain/allocation/party.ts';
import type { AllocationRequest } from '../domain/allocation/request.ts';
import { admitAllocation } from '../domain/allocation/spec.ts';
import { type Survey, survey } from '../domain/allocation/survey.ts';
import { hasReason } from '../domain/errors.ts';
import { GAME_SERVERS, POLICIES } from '../domain/kinds.ts';
import { explainOrder } from '../domain/multicluster/explain.ts';
import { describePolicy } from '../domain/multicluster/order.ts';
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

async function rankClusters(store: Store, request: AllocationRequest) {
  const { items } = await store.list(POLICIES, { namespace: request.namespace, labels: request.policySelector });
  const rankings = explainOrder(items, request);
  const asked = rankings.flatMap(({ policy, rank }) => (rank ? policy : []));
  const steps = planSteps(asked, request.selectors);
  return rankings.map(({ policy, rank, why }) => {
    const isSearchedFirst = steps.some((step) => step.policy === policy && step.selectorCount);
    const partyRule = '; searched for an Allocated server before any of its priority opens a Ready one';
    return { cluster: describePolicy(policy), rank, why: isSearchedFirst ? why + partyRule : why };
  });
}

const unlessForbidden = (what: string) => (error: unknown) => {
  if (!hasReason(error, 'Forbidden')) throw error;
  warn(`${what} cannot be shown: ${error.message}`);
  return undefined;
};

/** The order of clusters, and what each selector matches. Which server is best is for a dry run to say. */
export async function explainAllocation({ store, namespace }: Connection, allocation: Draft<KubeObject>) {
  const { request } = admitAllocation(allocation, allocation.metadata.namespace ?? namespace);
  if (request.policySelector) {
    note(`The counts are of the namespace ${request.namespace} here; the policies may look elsewhere.`);
  }
  return {
    clusters: request.policySelector && (await rankClusters(store, request).catch(unlessForbidden('the clusters'))),
    selectors: await surveyAll(store, request).catch(unlessForbidden('what each selector matches')),
  };
}

export const toExplanationLines = ({ clusters = [], selectors = [] }: Awaited<ReturnType<typeof explainAllocation>>) =>
  [
    ...clusters.map(({ cluster, rank, why }) => `${rank ? `choice ${rank}` : 'not asked'}: ${cluster}: ${why}`),
    ...selectors.map(({ selector, explanation }, index) => `selector ${index} (${selector}): ${explanation}`),
  ].map((line) => plain(line));
