import { expect, onTestFinished, test } from 'vitest';
import { bareStore } from '../../../test/support/bare-store.ts';
import { testLog } from '../../../test/support/log.ts';
import { aServerToRun, POD_SETTINGS } from '../../../test/support/pods.ts';
import { RegattaError } from '../../domain/errors.ts';
import { toPod } from '../../domain/pod/build.ts';
import { PODS } from '../../domain/pod/pod.ts';
import { systemClock as clock } from '../../ports/clock.ts';
import { PodRuntime } from './runtime.ts';

const server = aServerToRun();
const ref = server.metadata;
const podOf = (uid) => toPod(aServerToRun({ metadata: { uid } }), POD_SETTINGS);

async function setUp({ isWatchDead = false } = {}) {
  const store = await bareStore(PODS, clock);
  if (isWatchDead) store.watch = () => new Promise(() => {});
  const runtime = new PodRuntime({ store, clock, log: testLog, ...POD_SETTINGS });
  const changes = [];
  const ending = new AbortController();
  onTestFinished(() => ending.abort());
  await runtime.watch([], (changed) => changes.push(runtime.peek(changed)?.phase.is ?? 'gone'), ending.signal);
  const merge = (body, options) => store.patch(PODS, ref, { type: 'merge', body }, options);
  return { store, runtime, changes, merge, pods: async () => (await store.list(PODS)).items };
}

test('a Pod is made once, reported when its meaning changes, and stopped', async () => {
  const { runtime, changes, merge, pods } = await setUp();
  await Promise.all([runtime.ensure(server), runtime.ensure(server)]);
  await merge({ spec: { nodeName: 'node-1' } });
  await merge({ status: { phase: 'Running' } }, { subresource: 'status' });
  expect([...runtime.list()]).toMatchObject([{ name: ref.name, serverUid: 'uid-1', nodeName: 'node-1' }]);
  await runtime.stop(runtime.peek(ref));
  expect(changes).toEqual(['waiting', 'running', 'gone']);
  expect([await pods(), await runtime.lookUp(ref)]).toEqual([[], undefined]);
});

test.each(['AlreadyExists', 'Forbidden'])('a Pod made with no answer is found when a retry is %s', async (reason) => {
  const { store, runtime } = await setUp({ isWatchDead: true });
  await store.create(PODS, podOf('uid-1'));
  store.create = () => Promise.reject(new RegattaError(reason, 'exceeded quota'));
  await runtime.ensure(server);
  expect(runtime.peek(ref)).toMatchObject({ serverUid: 'uid-1' });
});

test("an earlier server's Pod is waited for", async () => {
  const { store, runtime } = await setUp();
  await store.create(PODS, podOf('uid-0'));
  await expect(runtime.ensure(server)).rejects.toMatchObject({ reason: 'AlreadyExists' });
  await runtime.stop(runtime.peek(ref));
  await runtime.ensure(server);
  expect(runtime.peek(ref)).toMatchObject({ serverUid: 'uid-1' });
});

test("a stranger's Pod is never adopted, listed or stopped, whatever its labels", async () => {
  const { store, runtime, pods } = await setUp();
  const pod = podOf('uid-1');
  const stranger = await store.create(PODS, { ...pod, metadata: { ...pod.metadata, ownerReferences: [] } });
  const message = expect.stringContaining('does not belong');
  await expect(runtime.ensure(server)).rejects.toMatchObject({ reason: 'Invalid', message });
  await runtime.stop({ ...ref, serverUid: 'uid-1' });
  expect([[...runtime.list()], await runtime.lookUp(ref), await pods()]).toEqual([[], undefined, [stranger]]);
});

test('stopping a Pod that was replaced unseen leaves its successor', async () => {
  const { store, runtime, pods } = await setUp({ isWatchDead: true });
  await runtime.ensure(server);
  await store.delete(PODS, ref);
  const successor = await store.create(PODS, podOf('uid-2'));
  await runtime.stop(runtime.peek(ref));
  expect(await pods()).toEqual([successor]);
});

test('a Pod that lost its label is not taken for gone, and can be stopped', async () => {
  const { runtime, merge, pods } = await setUp();
  await runtime.ensure(server);
  await merge({ metadata: { labels: null } });
  await runtime.stop(await runtime.lookUp(ref));
  expect(await pods()).toEqual([]);
});

test.each([
  { rule: "a policy webhook's denial is final", from: 'BadRequest', text: 'denied the request', to: 'Invalid' },
  {
    rule: 'a race for a quota is no port conflict',
    from: 'Conflict',
    text: 'resourcequotas',
    to: 'ServiceUnavailable',
  },
  {
    rule: 'an API server that is starting is tried again',
    from: 'Forbidden',
    text: 'not yet ready to handle request',
    to: 'ServiceUnavailable',
  },
  { rule: 'so is one that is down', from: 'ServiceUnavailable', text: 'refused', to: 'ServiceUnavailable' },
])('$rule', async ({ from, text, to }) => {
  const { store, runtime } = await setUp();
  store.create = () => Promise.reject(new RegattaError(from, text));
  await expect(runtime.ensure(server)).rejects.toMatchObject({ reason: to, message: expect.stringContaining(text) });
});
