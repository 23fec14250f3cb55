// The cases of the wide run that start, read and stop servers.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { askEach, repeat } from './load.mjs';
import { aFleet, FLEETS, PROGRAM, SERVERS, until } from './regatta.mjs';
import { figure } from './terminal.mjs';

const NAMESPACES = '/api/v1/namespaces';
const OLD_SETS = '/apis/agones.dev/v1/namespaces/default/gameserversets?labelSelector=agones.dev/fleet=bench,!build';
const AS_TABLE = 'application/json;as=Table;v=v1;g=meta.k8s.io';
const WATCHES = 4;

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

export const anAutoscaler = (name, bufferSize) => ({
  apiVersion: 'autoscaling.agones.dev/v1',
  kind: 'FleetAutoscaler',
  metadata: { name },
  spec: { fleetName: name, policy: { type: 'Buffer', buffer: { bufferSize, maxReplicas: 100 } } },
});

export async function manyFleets({ regatta, scale, time }) {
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

  await time(`Start ${figure(fleets)} Fleets in ${spaces} namespaces`, async () => {
    await repeat(spaces, (index) => regatta.create(NAMESPACES, aNamespace(index)));
    await repeat(fleets, (index) =>
      regatta.create(pathOf('agones.dev', 'fleets', index), aFleet(`fleet-${index}`, size)),
    );
    await whenEach(size);
  });
  await time('  An autoscaler doubles each', async () => {
    await repeat(fleets, (index) =>
      regatta.create(
        pathOf('autoscaling.agones.dev', 'fleetautoscalers', index),
        anAutoscaler(`fleet-${index}`, 2 * size),
      ),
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

export async function oneLargeFleet({ regatta, scale, time }) {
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

export async function distributedFleet({ regatta, scale, time }) {
  const size = 2000 * scale;
  const fleet = aFleet('bench', size);
  await time(`Start ${figure(size)} Distributed servers`, async () => {
    await regatta.create(FLEETS, { ...fleet, spec: { ...fleet.spec, scheduling: 'Distributed' } });
    await regatta.whenReady('bench', size);
  });
  await time('  Scale down to a tenth, and up again', async () => {
    for (const replicas of [size / 10, size]) {
      await regatta.call('PATCH', `${FLEETS}/bench`, { spec: { replicas } });
      await whenLeft(regatta, replicas);
    }
  });
}

/** The CPU of games and sidecars shows only in the wall time. */
export async function realProcesses({ regatta, scale, time }) {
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
  await time('  Stop them', async () => {
    await regatta.call('DELETE', `${FLEETS}/bench`);
    await whenLeft(regatta, 1);
  });
}
