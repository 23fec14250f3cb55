import { expect, test } from 'vitest';
import { aServerToRun, POD_SETTINGS } from '../../../test/support/pods.ts';
import { toPod } from './build.ts';
import { toWorkload } from './workload.ts';

const built = toPod(aServerToRun(), POD_SETTINGS);
const aPod = ({ metadata, spec, ...status }) => ({
  metadata: { ...built.metadata, ...metadata },
  spec: { ...built.spec, nodeName: 'node-1', ...spec },
  status: { phase: 'Running', ...status },
});
const ended = (name, exitCode, more) => ({ name, state: { terminated: { exitCode, reason: 'Error', ...more } } });
const gameEnded = (exitCode, more) => ({ containerStatuses: [ended('game', exitCode, more)] });
const DELETING = { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } };

test.each([
  { rule: 'a Pod with no node waits', pod: { phase: 'Pending', spec: { nodeName: undefined } }, is: 'waiting' },
  { rule: 'a placed Pod runs, even before it has an IP', pod: { phase: 'Pending' }, is: 'running' },
  { rule: 'a node that is silent proves nothing', pod: { phase: 'Unknown' }, is: 'running' },
  { rule: 'another container may end', pod: { containerStatuses: [ended('other', 1)] }, is: 'running' },
  { rule: 'a clean exit counts while other containers run', pod: gameEnded(0), is: 'succeeded' },
  {
    rule: 'a game that will be restarted runs',
    pod: { ...gameEnded(7), spec: { restartPolicy: 'Always' } },
    is: 'running',
  },
  {
    rule: 'a Pod that succeeded did so under any policy',
    pod: { phase: 'Succeeded', spec: { restartPolicy: 'OnFailure' } },
    is: 'succeeded',
  },
  { rule: 'a game may play on while its Pod is deleted', pod: DELETING, is: 'running' },
])('$rule', ({ pod, is }) => expect(toWorkload(aPod(pod)).phase).toEqual({ is }));

test.each([
  {
    rule: 'a crash while other containers run',
    pod: gameEnded(7),
    why: 'The game container "game" exited with code 7',
  },
  {
    rule: 'a lack of memory',
    pod: { phase: 'Failed', ...gameEnded(137, { reason: 'OOMKilled' }) },
    why: 'The game container "game" exited with code 137 (OOMKilled): it ran out of memory; see resources.limits.memory',
  },
  {
    rule: 'a command that cannot start',
    pod: gameEnded(128, { reason: 'StartError', message: 'exec: "gam":\n not found' }),
    why: 'The game container "game" exited with code 128 (StartError): exec: "gam": not found',
  },
  {
    rule: 'an eviction, however the game took it',
    pod: { reason: 'Evicted', message: 'The node was low on memory.', ...gameEnded(0) },
    why: 'The Pod was evicted: The node was low on memory.',
  },
  {
    rule: "a kubelet's refusal",
    pod: { phase: 'Failed', reason: 'NodePorts', message: 'no free ports' },
    why: 'The Pod failed (NodePorts): no free ports',
  },
  {
    rule: 'an init container that failed, not the sidecar that was stopped for it',
    pod: { phase: 'Failed', initContainerStatuses: [ended('agones-gameserver-sidecar', 143), ended('fetch', 2)] },
    why: 'The container "fetch" exited with code 2',
  },
  { rule: 'a failure with no detail', pod: { phase: 'Failed' }, why: 'The Pod failed' },
  {
    rule: 'a clean exit that a deletion asked for',
    pod: {
      ...DELETING,
      phase: 'Succeeded',
      conditions: [{ type: 'DisruptionTarget', status: 'True', message: 'Eviction API: evicting' }],
    },
    why: 'The Pod was deleted: Eviction API: evicting',
  },
])('fails for $rule', ({ pod, why }) => expect(toWorkload(aPod(pod)).phase).toEqual({ is: 'failed', why }));

test('a workload names its server, node and addresses', () => {
  expect(toWorkload(aPod({ ...DELETING, podIPs: [{ ip: '10.0.0.1' }, { ip: 'fd00::1' }] }))).toMatchObject({
    namespace: 'default',
    name: 'reef-1.0',
    serverUid: 'uid-1',
    nodeName: 'node-1',
    podIps: ['10.0.0.1', 'fd00::1'],
    isStopping: true,
  });
});

test.each([{ controller: false }, { kind: 'ReplicaSet' }, { apiVersion: 'game.kruise.io/v1' }, { name: 'other' }])(
  'a Pod whose owner has %o is no workload',
  (change) => {
    const ownerReferences = [{ ...built.metadata.ownerReferences[0], ...change }];
    expect(toWorkload(aPod({ metadata: { ownerReferences } }))).toBeUndefined();
  },
);

const CRASH = ended('game', 7).state;
test.each([
  { rule: 'crashed before it was Ready', containerID: 'ready', state: { running: {} }, is: 'running' },
  { rule: 'has crashed since', containerID: 'ready', state: CRASH, is: 'failed' },
  { rule: 'waits to be restarted', containerID: 'ready', state: { waiting: {} }, is: 'failed' },
  { rule: 'was restarted', containerID: 'later', state: { running: {} }, is: 'failed' },
])('in a Pod that Agones left with restartPolicy Always, a game that $rule is $is', ({ containerID, state, is }) => {
  const pod = aPod({
    metadata: { annotations: { ...built.metadata.annotations, 'agones.dev/ready-container-id': 'ready' } },
    spec: { restartPolicy: 'Always' },
    containerStatuses: [{ name: 'game', containerID, state, lastState: CRASH }],
  });
  expect(toWorkload(pod).phase.is).toBe(is);
});
