// The cases of the wide run. Each has a new installation, multiplies its sizes by `scale`, and hands its steps to `time`.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { askEach, needServer, repeat } from './load.mjs';
import { aFleet, FLEETS, PROGRAM, SERVERS, until } from './regatta.mjs';
import { figure } from './terminal.mjs';

const NAMESPACES = '/api/v1/namespaces';
const OLD_SETS = '/apis/agones.dev/v1/namespaces/default/gameserversets?labelSelector=agones.dev/fleet=bench,!build';
const AS_TABLE = 'application/json;as=Table;v=v1;g=meta.k8s.io';
const WATCHES = 4;

const matchLabels = { 'agones.dev/fleet': 'bench' };
const ready = { gameServerSelectors: [{ matchLabels }] };
const drain = async (regatta, path) => once((await regatta.send('GET', path)).resume(), 'end');
const scrape = (regatta) => repeat(10, () => drain(regatta, '/metrics'), 1);
const command = ({ dataDir }, ...args) =>
  promisify(execFile)(process.execPath, [PROGRAM, ...args, '--data-dir', dataDir], { maxBuffer: 2 ** 28 });

/** Reads the metrics, since a list would add its own cost to each look. The probe's server is not counted. */
function whenLeft(regatta, count) {
  async function isSo() {
    const lines = (await text(await regatta.send('GET', '/metrics'))).matchAll(/^agones_gameservers_count\S* (\d+)$/gm);
    return [...lines].reduce((sum, [, servers]) => sum + Number(servers), -1) === count;
  }
  return until(`${count} servers were left`, isSo, 100);
}

async function manyFleets({ regatta, scale, time }) {
  const [spaces, fleets, size] = [10 * scale, 100 * scale, 5];
  const pathOf = (group, plural, index) => `/apis/${group}/v1/namespaces/team-${index % spaces}/${plural}`;
  const whenEach = (replicas) =>
    repeat(
      fleets,
      (index) =>
        until(`Fleet ${index} was Ready`, async () => {
          const { status } = await regatta.call('GET', `${pathOf('agones.dev', 'fleets', index)}/fleet-${index}`);
          return status?.readyReplicas === replicas;
        }),
      1,
    );
  const aNamespace = (index) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: `team-${index}` } });
  const anAutoscaler = (name) => ({
    apiVersion: 'autoscaling.agones.dev/v1',
    kind: 'FleetAutoscaler',
    metadata: { name },
    spec: { fleetName: name, policy: { type: 'Buffer', buffer: { bufferSize: 2 * size, maxReplicas: 100 } } },
  });

  await time(`Start ${figure(fleets)} Fleets in ${spaces} namespaces`, async () => {
    await repeat(spaces, (index) => regatta.create(NAMESPACES, aNamespace(index)));
    await repeat(fleets, (index) =>
      regatta.create(pathOf('agones.dev', 'fleets', index), aFleet(`fleet-${index}`, size)),
    );
    await whenEach(size);
  });
  await time('  An autoscaler doubles each', async () => {
    await repeat(fleets, (index) =>
      regatta.create(pathOf('autoscaling.agones.dev', 'fleetautoscalers', index), anAutoscaler(`fleet-${index}`)),
    );
    await whenEach(2 * size);
  });
  await time('  Allocate 2 from each, and refill', async () => {
    await askEach(regatta.target, 2 * fleets, (index) => ({
      namespace: `team-${index % spaces}`,
      gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': `fleet-${index % fleets}` } }],
    }));
    await whenEach(2 * size);
  });
  await time('  10 metrics scrapes', () => scrape(regatta));
  await time('  Delete the namespaces', async () => {
    await repeat(spaces, (index) => regatta.call('DELETE', `${NAMESPACES}/team-${index}`));
    await until('the namespaces were gone', async () => (await regatta.call('GET', NAMESPACES)).items.length === 1);
  });
}

async function oneLargeFleet({ regatta, scale, time }) {
  const size = 2000 * scale;
  const change = (spec) => regatta.call('PATCH', `${FLEETS}/bench`, { spec });
  await time(`Start ${figure(size)} servers, under ${WATCHES} watches`, async () => {
    const watches = await Promise.all(Array.from({ length: WATCHES }, () => regatta.send('GET', `${SERVERS}?watch=1`)));
    for (const watch of watches) watch.resume();
    await regatta.scaleTo(size);
    for (const watch of watches) watch.destroy();
  });
  await time('  List in pages, as kubectl get does', async () => {
    for (let next = ''; next !== undefined; ) {
      next = (await regatta.call('GET', `${SERVERS}?limit=500&continue=${next}`, undefined, AS_TABLE)).metadata
        .continue;
    }
  });
  await time('  List whole, as JSON', () => drain(regatta, SERVERS));
  await time('  regatta get gameservers', () => command(regatta, 'get', 'gameservers'));
  await time('  regatta get fleets', () => command(regatta, 'get', 'fleets'));
  await time('  10 metrics scrapes', () => scrape(regatta));
  await time('  Roll out a new build', async () => {
    await change({ template: { metadata: { labels: { build: '2' } } } });
    await until('the old set was gone', async () => (await regatta.call('GET', OLD_SETS)).items.length === 0);
    await regatta.whenReady('bench', size);
  });
  await time('  Scale down by half', async () => {
    await change({ replicas: size / 2 });
    await whenLeft(regatta, size / 2);
  });
  await time('  Delete the Fleet', async () => {
    await regatta.call('DELETE', `${FLEETS}/bench`);
    await whenLeft(regatta, 0);
  });
}

async function labelsAndChurn({ regatta, scale, time }) {
  const size = 1000 * scale;
  const { target } = regatta;
  const refuseEach = (selectorOf) =>
    askEach(
      target,
      size / 10,
      (index) => ({ gameServerSelectors: [selectorOf(index)] }),
      ({ name, failure }) => {
        if (!failure?.startsWith('HTTP 429')) throw new Error(`expected that nothing matches: ${name ?? failure}`);
      },
    );
  await regatta.scaleTo(size);
  await time(`Churn: play and replace ${figure(size / 2)} servers`, async () => {
    await askEach(
      target,
      size / 2,
      () => ready,
      (answer) => regatta.shutDown(needServer(answer)),
    );
    await regatta.whenReady('bench', size);
  });
  await time(`${figure(size / 50)} allocations, each with a new selector`, () =>
    askEach(target, size / 50, (index) => ({
      gameServerSelectors: [{ matchLabels, counters: { players: { maxCount: index + 1 } } }],
    })),
  );
  await regatta.call('PATCH', `${FLEETS}/bench`, { spec: { replicas: size + size / 50 } });
  await regatta.whenReady('bench', size);
  await time(`Give ${figure(size)} servers a label each`, () =>
    askEach(target, size, (index) => ({ ...ready, metadata: { labels: { match: `${index}` } } })),
  );
  await time('  Find each by its label', () =>
    askEach(target, size, (index) => ({
      gameServerSelectors: [{ gameServerState: 'ALLOCATED', matchLabels: { ...matchLabels, match: `${index}` } }],
    })),
  );
  await time(`  ${figure(size / 10)} misses, on one selector`, () => refuseEach(() => ({ matchLabels })));
  await time(`  ${figure(size / 10)} misses, each on a new label`, () =>
    refuseEach((index) => ({ matchLabels: { ...matchLabels, match: `none-${index}` } })),
  );
  await time(`  ${figure(size / 10)} misses, each on a new count`, () =>
    refuseEach((index) => ({ matchLabels, counters: { players: { minCount: index + 1 } } })),
  );
}

async function longLists({ regatta, scale, time }) {
  const [servers, length, requests] = [200, 100 * scale, 1000];
  const values = Array.from({ length: length - 10 }, (_, index) => `player-${index}`);
  await time(`Start ${servers} servers with lists of ${figure(length)}`, async () => {
    await regatta.create(
      FLEETS,
      aFleet('bench', servers, { spec: { lists: { players: { capacity: length, values } } } }),
    );
    await regatta.whenReady('bench', servers);
  });
  const withRoom = { matchLabels, lists: { players: { minAvailable: 1 } } };
  await time(`  Add ${figure(requests)} values`, () =>
    askEach(regatta.target, requests, (index) => ({
      gameServerSelectors: [{ ...withRoom, gameServerState: 'ALLOCATED' }, withRoom],
      lists: { players: { addValues: [`guest-${index}`] } },
    })),
  );
  await time('  Find and remove each', () =>
    askEach(regatta.target, requests, (index) => ({
      gameServerSelectors: [{ gameServerState: 'ALLOCATED', lists: { players: { containsValue: `guest-${index}` } } }],
      lists: { players: { deleteValues: [`guest-${index}`] } },
    })),
  );
}

/** The CPU of games and sidecars shows only in the wall time. */
async function realProcesses({ regatta, scale, time }) {
  const script = 'console.log(process.env.AGONES_SDK_HTTP_PORT); setInterval(() => {}, 1e6)';
  const options = {
    spec: { ports: [], health: { disabled: true } },
    game: { command: [process.execPath, '-e', script] },
  };
  const server = { ...aFleet('', 0, options).spec.template, metadata: { name: 'caller' } };
  await regatta.create(SERVERS, { apiVersion: 'agones.dev/v1', kind: 'GameServer', ...server });
  const port = await until('the game told its SDK port', async () => {
    const log = await regatta.send('GET', `${NAMESPACES}/default/pods/caller/log`).then(text, () => '');
    return /^\d+$/m.exec(log)?.[0];
  });
  async function callSdk(method, path, body) {
    const response = await fetch(`http://localhost:${port}${path}`, { method, body: JSON.stringify(body) });
    const answer = await response.text();
    if (!response.ok) throw new Error(`the SDK refused ${path}: ${answer}`);
  }
  await time(`${figure(400 * scale)} SDK calls: labels and reads`, () =>
    repeat(
      200 * scale,
      async (index) => {
        await callSdk('PUT', '/metadata/label', { key: 'round', value: `${index}` });
        await callSdk('GET', '/gameserver');
      },
      1,
    ),
  );
  await time(`Start ${10 * scale} real processes`, () => regatta.scaleTo(10 * scale));
}

export const CASES = {
  manyFleets: { run: manyFleets },
  oneLargeFleet: { run: oneLargeFleet },
  labelsAndChurn: { run: labelsAndChurn },
  longLists: { run: longLists },
  realProcesses: { run: realProcesses, runtime: 'process' },
};
