// How long servers in containers take to be Ready, beside the time that the engine alone needs to start the same
// containers. It needs an engine of its own in DOCKER_HOST, with the image of examples/containers.
import { request } from 'node:http';
import { availableParallelism, tmpdir } from 'node:os';
import { text } from 'node:stream/consumers';
import { program } from 'commander';
import { askEach, repeat, whileAsking } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';
import { aFleet, FLEETS, SERVERS, until, withRegatta } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const { servers, image } = program
  .option('--servers <count>', 'to start at once', wholeNumber, 20)
  .option('--image <name>', 'built from examples/containers', 'localhost/wharf:1')
  .parse()
  .opts();
const socketPath = process.env.DOCKER_HOST?.replace('unix://', '');
if (!socketPath) program.error('Set DOCKER_HOST to an engine that the benchmark may have to itself.');

const call = (method, path, body) =>
  new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json' };
    request({ socketPath, agent: false, method, path, headers }, async (response) => {
      const answer = await text(response);
      if (response.statusCode < 400) resolve(JSON.parse(answer || 'null'));
      else reject(new Error(answer));
    })
      .on('error', reject)
      .end(JSON.stringify(body));
  });

const SETTINGS = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { greeting: 'Hello' } };
const pod = {
  containers: [{ name: 'game', image, volumeMounts: [{ name: 'settings', mountPath: '/config' }] }],
  volumes: [{ name: 'settings', configMap: { name: 'settings' } }],
};
const fleetOf = (name, replicas) =>
  aFleet(name, replicas, { spec: { ports: [{ name: 'default', containerPort: 7777 }], template: { spec: pod } } });

/** What starts a copy of one of the model server's containers. A copy's sidecar leaves the model's relay alone. */
async function copyOf(part) {
  const { Id } = (await call('GET', '/containers/json')).find(({ Names }) => Names[0].match(`_model-.*_${part}_`));
  const { Config, HostConfig, NetworkSettings } = await call('GET', `/containers/${Id}/json`);
  const { Image, Env, User, Cmd } = Config;
  const Binds = HostConfig.Binds.filter((bind) => !bind.includes('relay'));
  return {
    body: { Image, Env, User, Cmd: Cmd?.slice(2), HostConfig: { Binds, LogConfig: { Type: 'json-file' } } },
    network: Object.keys(NetworkSettings.Networks ?? {})[0],
  };
}

/** As many at once as Regatta starts. Nothing waits for a game to load. Each id is added to `started`. */
function startCopies(bodies, network, started) {
  const startOne = async (index) => {
    const PortBindings = { '7777/udp': [{ HostPort: String(9000 + index) }] };
    let joins = { NetworkMode: network, PortBindings };
    for (const { HostConfig, ...config } of bodies) {
      const ExposedPorts = joins.PortBindings && { '7777/udp': {} };
      const body = { ...config, ExposedPorts, HostConfig: { ...HostConfig, ...joins } };
      const { Id } = await call('POST', '/containers/create', body);
      started.push(Id);
      await call('POST', `/containers/${Id}/start`);
      joins = { NetworkMode: `container:${Id}` };
    }
  };
  return repeat(servers, startOne, 2 * availableParallelism());
}

async function removeAll(ids) {
  for (const id of ids.toReversed()) await call('DELETE', `/containers/${id}?force=true`);
}

const inLobby = (gameServerState, index = 0) => ({
  namespace: 'default',
  gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': 'lobby' }, gameServerState }],
  metadata: { labels: { player: String(index) } },
});

async function measure(regatta) {
  await regatta.create('/api/v1/namespaces/default/configmaps', SETTINGS);
  for (const name of ['model', 'lobby']) await regatta.create(FLEETS, fleetOf(name, 1));
  for (const name of ['model', 'lobby']) await regatta.whenReady(name, 1);
  await askEach(regatta.target, 1, () => inLobby('READY'));

  const [sidecar, game] = [await copyOf('agones-gameserver-sidecar'), await copyOf('game')];
  const bodyOf = (index) => JSON.stringify(inLobby('ALLOCATED', index));
  /** Both starts are timed under the same traffic. */
  async function timeStart(what, start) {
    let seconds;
    const { medianMs, worstMs, firstFailure } = await whileAsking(regatta.target, PROTOCOLS.rest, bodyOf, async () => {
      const startMs = performance.now();
      await start();
      seconds = (performance.now() - startMs) / 1000;
    });
    report(what, `${figure(seconds, 1)} s`);
    report('  allocations meanwhile', `median ${figure(medianMs, 1)} ms`, `slowest ${figure(worstMs)} ms`);
    if (firstFailure) fail(firstFailure);
    return seconds;
  }

  const copies = [];
  const engineSeconds = await timeStart(`The engine starts ${servers} games and sidecars`, () =>
    startCopies([sidecar.body, game.body], sidecar.network, copies),
  ).finally(() => removeAll(copies));
  const ready = `${SERVERS}?labelSelector=agones.dev/fleet=bench&fieldSelector=status.state=Ready`;
  const seconds = await timeStart(`Regatta has ${servers} servers Ready`, async () => {
    await regatta.create(FLEETS, fleetOf('bench', servers));
    await until('all were Ready', async () => (await regatta.call('GET', ready)).items.length === servers, 100);
  });
  report('Regatta over the engine', `${figure(seconds / engineSeconds, 2)} times`);
}

begin();
await withRegatta(tmpdir(), measure, 'container');
