// Game servers for the cluster tests, and clients for them.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Client, credentials } from '@grpc/grpc-js';
import { expect, onTestFinished, vi } from 'vitest';
import { AllocationService } from '../../src/gen/proto/allocation/allocation_pb.ts';
import { callUnary } from '../support/grpc.ts';
import { GAMES, get, IMAGE, readSecret, run, SYSTEM, send } from './installation.ts';

// Runs on the Node.js in Regatta's own image, so the tests need no other.
const GAME = `
  const sdk = (path, method = 'POST', body = '{}') =>
    fetch('http://localhost:' + process.env.AGONES_SDK_HTTP_PORT + path, { method, body });
  const ready = () => sdk('/ready').then(() => console.log('waiting for players'), () => setTimeout(ready, 200));
  const socket = require('node:dgram').createSocket('udp4').on('message', (packet, { port, address }) => {
    const [command, word] = String(packet).split(' ');
    if (command === 'label') sdk('/metadata/label', 'PUT', JSON.stringify({ key: 'said', value: word }));
    socket.send(process.env.HOSTNAME + ' ' + packet, port, address, () => command === 'exit' && process.exit(+word));
  });
  socket.bind(process.env.REGATTA_PORT_GAME, ready);`;

export const aGameSpec = (...others: object[]) => ({
  container: 'game',
  ports: [{ name: 'game', containerPort: 7654 }],
  health: { disabled: true },
  template: {
    spec: {
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'game', image: IMAGE, args: ['-e', GAME] }, ...others],
    },
  },
});

export const aResource = (kind: string, metadata: object, spec: object) => ({
  apiVersion: kind === 'GameServerAllocation' ? 'allocation.agones.dev/v1' : 'agones.dev/v1',
  kind,
  metadata,
  spec,
});

export const aFleet = (name: string, replicas: number, spec = aGameSpec()) =>
  aResource('Fleet', { name }, { replicas, template: { spec } });

export const anAllocation = (spec: object) => aResource('GameServerAllocation', {}, spec);

export const serversOf = async (selector: string) => (await get('gameservers', '-l', selector)).items;

export const statesOf = async (selector: string) =>
  (await serversOf(selector)).map(({ status }) => status.state).sort();

export const untilReady = (selector: string, count: number) =>
  vi.waitFor(async () => expect(await statesOf(selector)).toEqual(Array(count).fill('Ready')), {
    interval: 500,
    timeout: 120_000,
  });

/** A server with no Pod, labelled `group`. Each address stands for a node, and none is ever contacted. */
export function aDevServer(group: string, index: number, { nodes = 1, spec = {} } = {}) {
  const annotations = { 'agones.dev/dev-address': `192.0.2.${(index % nodes) + 1}` };
  const ports = [{ name: 'game', portPolicy: 'Static', containerPort: 7654, hostPort: 20_000 + index }];
  const metadata = { name: `${group}-${index}`, labels: { group }, annotations };
  return aResource('GameServer', metadata, { ...aGameSpec(), ports, ...spec });
}

export async function addDevServers(group: string, count: number, options = {}) {
  const items = Array.from({ length: count }, (_, index) => aDevServer(group, index, options));
  await run('kubectl', ['-n', GAMES, 'create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await untilReady(`group=${group}`, count);
}

/** Sends the packet until one comes back. */
export async function ask(address: string, port: number, packet: string): Promise<string> {
  const socket = createSocket('udp4');
  const repeat = setInterval(() => socket.send(packet, port, address), 200);
  try {
    return String((await once(socket, 'message', { signal: AbortSignal.timeout(30_000) }))[0]);
  } finally {
    clearInterval(repeat);
    socket.close();
  }
}

export const askGame = ({ address, ports }, packet: string) => ask(address, ports[0].port, packet);

/** A real game, in the Fleet `harbor`. */
export async function startMatch() {
  await send('create', aFleet('harbor', 1));
  await untilReady('agones.dev/fleet=harbor', 1);
  return (await send('create', anAllocation({ selectors: [{ matchLabels: { 'agones.dev/fleet': 'harbor' } }] })))
    .status;
}

/** The game answers, and its sidecar still writes to the API server. */
export async function expectMatchToGoOn(match, word: string) {
  expect(await askGame(match, `label ${word}`)).toBe(`${match.gameServerName} label ${word}`);
  await expect
    .poll(() => get('gameserver', match.gameServerName))
    .toMatchObject({ metadata: { labels: { 'agones.dev/sdk-said': word } }, status: { state: 'Allocated' } });
}

/** Waits until the port leads somewhere: a node learns of a Service's Pods a moment after they are ready. */
export async function nodePortOf(service: string) {
  const [{ status }] = (await get('nodes')).items;
  const { address } = status.addresses.find(({ type }) => type === 'InternalIP');
  const [{ nodePort: port, protocol }] = (await get('service', service, '-n', SYSTEM)).spec.ports;
  const knock = async () => {
    const socket = connect(port, address);
    await once(socket, 'connect', { signal: AbortSignal.timeout(2000) }).finally(() => socket.destroy());
  };
  if (protocol === 'TCP') await vi.waitFor(knock, { interval: 200, timeout: 60_000 });
  return { address, port };
}

/** A matchmaker with the chart's credentials and one connection. It never retries. */
export async function connectMatchmaker({ address, port }) {
  const [server, client] = [await readSecret('allocator-tls-ca'), await readSecret('allocator-client.default', GAMES)];
  const pems = [server['tls-ca.crt'], client['tls.key'], client['tls.crt']].map((pem) => Buffer.from(pem));
  const channel = new Client(`${address}:${port}`, credentials.createSsl(...pems), {
    'grpc.ssl_target_name_override': `agones-allocator.${SYSTEM}.svc`,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
  });
  onTestFinished(() => channel.close());
  return (request: object) => callUnary(channel, AllocationService.method.allocate, { namespace: GAMES, ...request });
}
