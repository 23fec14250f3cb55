import { expect, test } from 'vitest';
import { delayOf } from './stall.ts';

const waiting = (name, reason) => [{ name, state: { waiting: { reason, message: 'details' } } }];
const unscheduled = (message) => ({ conditions: [{ type: 'PodScheduled', status: 'False', message }] });
const CRASHED = { terminated: { exitCode: 137, reason: 'OOMKilled' } };

test.each([
  { rule: 'a Pod with no status is not delayed', status: undefined },
  { rule: 'nor is one whose game runs', status: { containerStatuses: [{ name: 'game', state: { running: {} } }] } },
  {
    rule: 'a pull under way is slow, not failing',
    status: { containerStatuses: waiting('game', 'ContainerCreating') },
    is: 'progressing',
  },
  {
    rule: 'an image that cannot be pulled is named',
    status: { containerStatuses: waiting('game', 'ImagePullBackOff') },
    is: 'stalled',
    says: 'the container "game" cannot start (ImagePullBackOff): details',
  },
  {
    rule: 'so is a sidecar that holds up the game',
    status: {
      initContainerStatuses: waiting('sdk', 'ErrImagePull'),
      containerStatuses: waiting('game', 'PodInitializing'),
    },
    is: 'stalled',
    says: 'the container "sdk" cannot start (ErrImagePull): details',
  },
  {
    rule: 'a sidecar that keeps crashing is stalled, also between its crashes',
    status: { initContainerStatuses: [{ name: 'sdk', state: { running: {} }, lastState: CRASHED, restartCount: 3 }] },
    is: 'stalled',
    says: 'the container "sdk" keeps exiting, with code 137 (OOMKilled)',
  },
  {
    rule: 'full nodes are a lack of room',
    status: unscheduled('0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available'),
    is: 'noRoom',
    says: '3 Insufficient cpu.',
  },
  {
    rule: 'a selector that no node matches is not',
    status: unscheduled("0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."),
    is: 'stalled',
    says: 'affinity/selector',
  },
])('$rule', ({ status, is, says = '' }) => {
  const delay = delayOf({ metadata: { annotations: { 'agones.dev/container': 'game' } }, spec: {}, status });
  expect(delay?.is).toBe(is);
  expect(delay?.why ?? '').toContain(says);
});
