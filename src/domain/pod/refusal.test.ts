import { expect, test } from 'vitest';
import { aServerToRun, POD_SETTINGS } from '../../../test/support/pods.ts';
import { RegattaError } from '../errors.ts';
import { adviceOn } from '../fleet/advice.ts';
import { toPod } from './build.ts';
import { explainRefusal } from './refusal.ts';

const pod = toPod(aServerToRun(), POD_SETTINGS);
Object.assign(pod.spec.containers[0], { resources: { requests: { cpu: '0.05' }, limits: { memory: '4Gi' } } });
const remedyFor = (message) => explainRefusal(new RegattaError('Forbidden', message), pod).message;

test.each([
  {
    said: 'minimum cpu usage per Container is 40m, but request is 30m',
    names: 'agones.image.sdk.cpuRequest',
    not: '"game"',
  },
  {
    said: 'minimum cpu usage per Container is 100m, but request is 50m',
    names: 'container "game"',
    not: 'agones.image',
  },
  {
    said: 'maximum memory usage per Container is 1Gi, but limit is 4Gi',
    names: 'container "game"',
    not: 'agones.image',
  },
  {
    said: 'maximum memory usage per Container is 1Gi.  No limit is specified',
    names: 'sdk.memoryLimit',
    not: 'spec.template',
  },
  {
    said: 'error looking up service account games/agones-sdk',
    names: 'create poddisruptionbudget',
    not: 'spec.template',
  },
])('the remedy for "$said" names $names', ({ said, names, not }) => {
  expect(remedyFor(said)).toContain(names);
  expect(remedyFor(said)).not.toContain(not);
});

test('the advice for a full quota is to raise it, not to undo the build', () => {
  const condition = { reason: 'NoRoom', message: remedyFor('exceeded quota: small') };
  expect(adviceOn(condition, { namespace: 'games', name: 'harbor' })).toMatch(/^Raise the ResourceQuota(?!.*undo)/);
});
