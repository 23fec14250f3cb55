import { expect, test } from 'vitest';
import { containerStallOf } from './stall.ts';

const waiting = (name, reason) => [{ name, state: { waiting: { reason, message: 'details' } } }];

test.each([
  { rule: 'a Pod with no status is not stalled', status: undefined },
  { rule: 'nor is one that is being made', status: { containerStatuses: waiting('game', 'ContainerCreating') } },
  {
    rule: 'an image that cannot be pulled is named',
    status: { containerStatuses: waiting('game', 'ImagePullBackOff') },
    why: 'the container "game" cannot start (ImagePullBackOff): details',
  },
  {
    rule: 'so is a sidecar that holds up the game',
    status: {
      initContainerStatuses: waiting('sdk', 'ErrImagePull'),
      containerStatuses: waiting('game', 'PodInitializing'),
    },
    why: 'the container "sdk" cannot start (ErrImagePull): details',
  },
])('$rule', ({ status, why }) => expect(containerStallOf({ status })?.why).toBe(why));
