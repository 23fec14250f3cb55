import { expect, onTestFinished, test } from 'vitest';
import { aStatus, startMockApi } from '../../test/support/mock-api.ts';
import { KubeClient } from '../adapters/kubernetes/client.ts';
import { systemClock } from '../ports/clock.ts';
import { Traffic } from './traffic.ts';

const aPod = (name) => ({
  metadata: { name, namespace: 'hosting' },
  spec: { containers: [{ ports: [{ name: 'http', containerPort: 8080 }] }] },
});

/** A cluster with Regatta in the namespace `hosting`, and a clock that does not wait. */
async function follow(controllers: Record<string, (reply) => void>) {
  const api = await startMockApi(({ path, reply }) => {
    if (path === '/version') return reply(200, { gitVersion: 'v1.35.0' });
    if (path.endsWith('/pods'))
      return reply(200, { items: path === '/api/v1/pods' ? Object.keys(controllers).map(aPod) : [] });
    controllers[/^\/api\/v1\/namespaces\/hosting\/pods\/(\w+):8080\/proxy\/metrics$/.exec(path)[1]](reply);
  });
  const client = new KubeClient(api.options);
  const running = new AbortController();
  onTestFinished(() => {
    running.abort();
    client.close();
  });
  const traffic = new Traffic(client, { ...systemClock, after: (_, action) => systemClock.after(5, action) });
  void traffic.follow(running.signal);
  return traffic;
}

const standby = (reply) => reply(200, 'regatta_leader 0\n');
const down = (reply) => reply(503, aStatus(503, 'ServiceUnavailable', 'no route to the Pod'));

test('the leader is read through the Pod proxy, even while a standby is down', async () => {
  let reads = 0;
  const leader = (reply) =>
    reply(200, `regatta_leader 1\nregatta_allocations_total{outcome="allocated"} ${7 * reads++}`);
  const traffic = await follow({ leader, down });
  await expect.poll(() => traffic.samples[0]?.allocated).toBe(7);
  expect(traffic.problem).toBeUndefined();
});

test.each([
  {
    rule: 'credentials that may not use the proxy are told what they need',
    controllers: { leader: (reply) => reply(403, aStatus(403, 'Forbidden')) },
    problem: /credentials are not allowed to read .* pods\/proxy/,
  },
  { rule: "a standby's zeros are not drawn", controllers: { standby, down }, problem: /no route to the Pod/ },
  { rule: 'a cluster with no controller says so', controllers: {}, problem: /no controller Pod is running/ },
])('$rule', async ({ controllers, problem }) => {
  const traffic = await follow(controllers);
  await expect.poll(() => traffic.problem ?? '').toMatch(problem);
  expect(traffic.samples).toEqual([]);
});
