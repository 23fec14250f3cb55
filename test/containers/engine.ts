// Games for the tests that need an engine, and ways to look at their containers.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import { INSTALLATION_LABEL, Installation } from '../../src/adapters/containers/installation.ts';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { findServer, tell, untilState } from '../support/games.ts';
import { aGameServer } from '../support/objects.ts';
import { engine, IMAGE } from './make-image.ts';

/** As `expect.poll`, which cannot be used in tests that run side by side. */
export const until = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 120_000, interval: 100 });

export const run = async (program: string, ...args: string[]) => (await promisify(execFile)(program, args)).stdout;

/** The spec of a server that runs the image as it is. */
export const aGame = ({ game = {}, others = [], pod = {}, ...spec } = {}) => ({
  container: 'game',
  ports: [{ name: 'game', containerPort: 7654 }],
  template: {
    spec: {
      terminationGracePeriodSeconds: 2,
      containers: [{ name: 'game', image: IMAGE, ...game }, ...others],
      ...pod,
    },
  },
  ...spec,
});

/** A container that runs a shell script. */
export const aScript = (name: string, script: string, fields = {}) => ({
  name,
  image: IMAGE,
  command: ['sh', '-c', script],
  ...fields,
});

export const createGame = ({ store }, name: string, spec = {}, metadata = {}) =>
  store.create(GAME_SERVERS, aGameServer({ name, ...metadata, spec: aGame(spec) }));

export const startGame = (regatta, name: string, spec = {}, metadata = {}) =>
  createGame(regatta, name, spec, metadata).then(() => untilState(regatta, name, 'Ready'));

/** Has the game run a shell script, and returns what that printed. */
export const inGame = (server, script: string): Promise<string> => tell(server, 'shell', script);

export const failureOf = async (regatta, name: string) =>
  (await findServer(regatta, name))?.metadata.annotations['regatta.dev/failure'];

/** The engine's name for one of a server's containers. */
export async function containerOf(server: string, container: string): Promise<string> {
  const filters = { label: [`agones.dev/gameserver=${server}`] };
  const listed = await engine.request({ path: '/containers/json', query: { all: true, filters } });
  return listed.map(({ Names }) => Names[0].slice(1)).find((name) => name.includes(`_${container}_`));
}

export const onContainer = async (server: string, container: string, action: string, query = {}) =>
  engine.request({ method: 'POST', path: `/containers/${await containerOf(server, container)}/${action}`, query });

/** The names of all that an installation has on the engine. */
export async function tracesOf({ dataDir }) {
  const query = { filters: { label: [`${INSTALLATION_LABEL}=${new Installation(dataDir).id}`] } };
  const list = (path, more = {}) => engine.request({ path, query: { ...query, ...more } });
  return [
    ...(await list('/containers/json', { all: true })).flatMap(({ Names }) => Names),
    ...(await list('/networks')).map(({ Name }) => Name),
    ...((await list('/volumes')).Volumes ?? []).map(({ Name }) => Name),
    ...(await list('/images/json')).flatMap(({ RepoTags }) => RepoTags),
  ];
}
