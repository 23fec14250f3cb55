import { expect, test } from 'vitest';
import { aFleet } from '../../../test/support/objects.ts';
import { toBuildFailing } from './build-failing.ts';
import { progressOf } from './progress.ts';

const aSet = (build, wanted, { ready = 0, held = 0, starting = 0, hasServed = true }) => ({
  metadata: { name: build, annotations: hasServed ? { 'regatta.dev/served': '2030-01-01T00:00:00Z' } : {} },
  spec: aFleet({ build, replicas: wanted }).spec,
  status: { replicas: ready + held + starting, readyReplicas: ready, allocatedReplicas: held },
});

test.each([
  { rule: 'not before the new set exists', sets: [aSet('old', 0, { held: 4 })], is: { isDone: false } },
  { rule: 'not while servers start', sets: [aSet('new', 4, { ready: 3, starting: 1 })], is: { up: 3, isDone: false } },
  {
    rule: 'not while an old server can be allocated',
    sets: [aSet('old', 0, { ready: 1 }), aSet('new', 4, { ready: 4 })],
    is: { oldIdle: 1, isDone: false },
  },
  {
    rule: 'not while its servers have only just become Ready',
    sets: [aSet('new', 4, { ready: 4, hasServed: false })],
    is: { up: 4, isDone: false },
  },
  {
    rule: 'not while old matches leave no room to try the build',
    sets: [aSet('old', 0, { held: 4 }), aSet('new', 0, { hasServed: false })],
    is: { wanted: 0, isDone: false },
  },
  {
    rule: 'old matches count towards the size and hold nothing up',
    sets: [aSet('old', 0, { held: 1 }), aSet('new', 3, { ready: 2, held: 1 })],
    is: { up: 3, wanted: 3, oldHeld: 1, isDone: true },
  },
  {
    rule: 'what an autoscaler adds is not waited for',
    sets: [aSet('new', 9, { ready: 4 })],
    replicas: 9,
    is: { isDone: true },
  },
  {
    rule: 'while matches are played, their replacements may be starting',
    sets: [aSet('new', 4, { held: 3, starting: 1 })],
    allocations: 50,
    is: { isDone: true },
  },
  {
    rule: 'but no more than maxUnavailable',
    sets: [aSet('new', 4, { held: 2, starting: 2 })],
    allocations: 50,
    is: { isDone: false },
  },
  {
    rule: 'a failing build is reported',
    sets: [aSet('new', 4, {})],
    failing: 'new',
    is: { failure: { message: expect.stringContaining('code 7') }, isDone: false },
  },
  {
    rule: 'the failure of the build that was just undone is not',
    sets: [aSet('new', 4, { ready: 4 })],
    failing: 'newer',
    is: { failure: undefined, isDone: true },
  },
])('$rule', ({ sets, failing, replicas = 4, allocations, is }) => {
  const conditions = failing && [
    toBuildFailing(aSet(failing, 0, {}), { reason: 'FailedBeforeReady', why: 'code 7' }, ''),
  ];
  const fleet = { ...aFleet({ build: 'new', replicas }), status: { conditions, allocations } };
  expect(progressOf(fleet, sets, aFleet({ build: 'new', replicas: 4 }))).toMatchObject(is);
});
