// What a key, forwarding and waiting each add to the latency of a lone request, by REST.
import { setTimeout as sleep } from 'node:timers/promises';
import { ask, open } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';

const POLICIES = '/apis/multicluster.agones.dev/v1/namespaces/default/gameserverallocationpolicies';
/** Long enough for a request to have joined the queue, and for the last one's writes to have ended. */
const PAUSE_MS = 5;
const FORWARDED = { multiClusterSetting: { enabled: true } };

const annotated = (name, value) => ({ metadata: { annotations: { [`regatta.dev/${name}`]: value } } });
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Each policy is a cluster of its own, though all lead to the one remote. */
export async function join(home, { target: { url, tls } }, policies = [{ name: 'remote' }]) {
  await home.create('/api/v1/namespaces/default/secrets', {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'remote' },
    stringData: { 'tls.crt': tls.cert, 'tls.key': tls.key, 'ca.crt': tls.ca },
  });
  const connectionInfo = { namespace: 'default', secretName: 'remote', allocationEndpoints: [new URL(url).host] };
  for (const metadata of policies) {
    await home.create(POLICIES, {
      apiVersion: 'multicluster.agones.dev/v1',
      kind: 'GameServerAllocationPolicy',
      metadata,
      spec: { priority: 1, weight: 1, connectionInfo: { ...connectionInfo, clusterName: metadata.name } },
    });
  }
}

/** The kinds of request take turns, so that warming up and the machine's moods touch them alike. */
export async function measureExtras(home, remote, rounds) {
  await Promise.all([home.scaleTo(4 * rounds), remote.scaleTo(2 * rounds), join(home, remote)]);
  const session = await open(home.target);
  async function send(request) {
    const { name, failure } = await ask(session, PROTOCOLS.rest, JSON.stringify(request));
    if (!name) throw new Error(`a request got no server: ${failure}`);
  }
  async function time(action) {
    await sleep(PAUSE_MS);
    const startMs = performance.now();
    await action();
    return performance.now() - startMs;
  }
  // One allocation labels a server, and a second one wants that label: asked afterwards, or waiting for it already.
  const offer = (match) => send({ metadata: { labels: { match } } });
  const want = (match, more) =>
    send({ gameServerSelectors: [{ gameServerState: 'ALLOCATED', matchLabels: { match } }], ...more });

  const kinds = [
    { what: 'A plain request', run: () => time(() => send({})) },
    { what: '  With a key', base: 0, run: (n) => time(() => send(annotated('idempotency-key', `local-${n}`))) },
    { what: '  Forwarded over loopback', base: 0, run: () => time(() => send(FORWARDED)) },
    {
      what: '  Forwarded, with a key',
      base: 0,
      run: (n) => time(() => send({ ...FORWARDED, ...annotated('idempotency-key', `far-${n}`) })),
    },
    {
      what: 'Making a server fit, then asking for it',
      run: (n) => time(() => offer(`a${n}`).then(() => want(`a${n}`))),
    },
    {
      what: '  With the request waiting already',
      base: 4,
      run(n) {
        const waiting = want(`b${n}`, annotated('wait', '30s'));
        return time(() => Promise.all([waiting, offer(`b${n}`)]));
      },
    },
  ];
  const timesMs = kinds.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, { run }] of kinds.entries()) timesMs[index].push(await run(round));
  }
  session.destroy();
  const mediansMs = timesMs.map(median);
  return kinds.map(({ what, base }, index) => ({
    what,
    medianMs: mediansMs[index],
    addedMs: base === undefined ? undefined : mediansMs[index] - mediansMs[base],
  }));
}
