// For tests that run real games, most of them puppet-game.mjs.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { identify } from '../../src/adapters/processes/process-table.ts';
import { ignoring } from '../../src/domain/errors.ts';
import { EVENTS, GAME_SERVERS } from '../../src/domain/kinds.ts';
import { aGameServer } from './objects.ts';

const PUPPET = fileURLToPath(new URL('puppet-game.mjs', import.meta.url));

/** The spec of a server that runs the puppet. */
export const aPuppet = ({ flags = [], game = {}, others = [], pod = {}, ...spec } = {}) => ({
  container: 'game',
  ports: [{ name: 'game', containerPort: 7654 }],
  template: {
    spec: {
      containers: [
        {
          name: 'game',
          image: 'unused',
          command: [process.execPath, PUPPET],
          args: ['$(REGATTA_PORT_GAME)', ...flags],
          ...game,
        },
        ...others,
      ],
      ...pod,
    },
  },
  ...spec,
});

export async function sendPacket(port: number, text: string): Promise<string> {
  const socket = createSocket('udp4');
  try {
    socket.send(text, port, '127.0.0.1');
    return String((await once(socket, 'message', { signal: AbortSignal.timeout(20_000) }))[0]);
  } finally {
    socket.close();
  }
}

/** Gives a puppet a command, and returns its answer. */
export const tell = async (server, ...command) =>
  JSON.parse(await sendPacket(server.status.ports[0].port, JSON.stringify(command)));

export const isRunning = async (pid: number) => (await identify(pid)) !== undefined;

export const refTo = (name: string) => ({ namespace: 'default', name });

export const findServer = ({ store }, name) => store.get(GAME_SERVERS, refTo(name)).catch(ignoring('NotFound'));

export const stateOf = async (regatta, name) => (await findServer(regatta, name))?.status.state ?? 'gone';

export async function untilState(regatta, name, state) {
  await expect.poll(() => stateOf(regatta, name)).toBe(state);
  return findServer(regatta, name);
}

export const createPuppet = ({ store }, name, spec = undefined) =>
  store.create(GAME_SERVERS, aGameServer({ name, spec: aPuppet(spec) }));

/** Returns the server once it is Ready. */
export const startPuppet = (regatta, name, spec = undefined) =>
  createPuppet(regatta, name, spec).then(() => untilState(regatta, name, 'Ready'));

/** The game's and its sidecar's. */
export async function pidsOf(server): Promise<number[]> {
  const { pid, sidecarPid } = await tell(server, 'describe');
  return [pid, sidecarPid];
}

export const untilEnded = (pids: number[]) => expect.poll(() => Promise.all(pids.map(isRunning))).not.toContain(true);

/** The `match` label of each Allocated server, by the server's name. */
export const storedMatches = async ({ store }) =>
  Object.fromEntries(
    (await store.list(GAME_SERVERS)).items
      .filter(({ status }) => status.state === 'Allocated')
      .map(({ metadata }) => [metadata.name, metadata.labels.match]),
  );

export const forMatch = (match: string) => ({ metadata: { labels: { match } } });

export const serversOf = async ({ store }, fleet) =>
  (await store.list(GAME_SERVERS, { labels: { matchLabels: { 'agones.dev/fleet': fleet } } })).items;

/** Waits until a Fleet has exactly this many Ready servers, and returns them. */
export async function untilReady(regatta, fleet, count) {
  const ready = async () => (await serversOf(regatta, fleet)).filter(({ status }) => status.state === 'Ready');
  await expect.poll(ready).toHaveLength(count);
  return ready();
}

/** The messages of the Events of one type about an object, one to a line. */
export const eventsAbout = async ({ store }, name, type = 'Warning') =>
  (await store.list(EVENTS)).items
    .filter((event) => event.involvedObject.name === name && event.type === type)
    .map(({ reason, message }) => `${reason}: ${message}`)
    .join('\n');

export const logsOf = async (regatta, name) => (await regatta.run(['logs', name])).stdout;
