import { setFlagsFromString } from 'node:v8';
import { KubeClient } from '../../adapters/kubernetes/client.ts';
import { KubernetesStore } from '../../adapters/kubernetes/store.ts';
import { checkGameUser } from '../../adapters/processes/accounts.ts';
import { checkPlatform } from '../../adapters/processes/process-table.ts';
import { applyManifests } from '../../cli/apply.ts';
import { Failure } from '../../cli/failure.ts';
import { checkEach, type Manifest, readManifests } from '../../cli/manifests.ts';
import { dataDirOf, type RuntimeName, toPortRanges } from '../../cli/options.ts';
import { print, warn } from '../../cli/terminal.ts';
import { checkOffline } from '../../cli/validate.ts';
import { ignoring } from '../../domain/errors.ts';
import { isLoopback } from '../../domain/gameserver/addresses.ts';
import { checkPortRanges, type PortRanges } from '../../domain/gameserver/ports.ts';
import { isLive } from '../../domain/gameserver/state.ts';
import { ALLOCATIONS, GAME_SERVERS, NAMESPACES } from '../../domain/kinds.ts';
import { counted } from '../../domain/objects/counted.ts';
import { systemClock as clock } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import type { Store } from '../../ports/store.ts';
import { createLog } from '../log.ts';
import { DataFolder } from './data-folder.ts';
import { choosePort, isWildcard } from './listening.ts';
import { startServices } from './services.ts';

interface UpOptions {
  readonly filename?: readonly string[];
  readonly dataDir?: string;
  readonly runtime: RuntimeName;
  readonly address: string;
  readonly portRange?: PortRanges;
  readonly gameUser?: string;
  readonly listen: string;
  readonly apiPort: number;
  readonly allocatorPort: number;
  readonly metricsPort?: number;
  readonly tlsName?: readonly string[];
  readonly logLevel: string;
}

async function checkFlags(options: UpOptions, portRanges: PortRanges): Promise<void> {
  const { runtime, address, gameUser, apiPort, allocatorPort, metricsPort } = options;
  const refusal = (problem: string) => new Failure('badInput', problem);
  checkPortRanges(portRanges);
  if (apiPort !== 0 && apiPort === allocatorPort) throw refusal('--api-port and --allocator-port must differ');
  if (metricsPort && [apiPort, allocatorPort].includes(metricsPort))
    throw refusal('--metrics-port needs a port of its own');
  if (isWildcard(address)) throw refusal(`players cannot connect to --address ${address}; did you mean --listen?`);
  if (gameUser && runtime !== 'process') throw refusal('--game-user needs --runtime process');
  if (runtime === 'process') checkPlatform();
  if (gameUser) await checkGameUser(gameUser);
}

async function readChecked({ filename = [], runtime }: UpOptions, portRanges: PortRanges): Promise<Manifest[]> {
  const manifests = await readManifests(filename, { namespace: 'default' });
  await checkEach(manifests, (manifest) => {
    if (manifest.kind === ALLOCATIONS || !manifest.object.metadata.name) {
      const what = manifest.kind === ALLOCATIONS ? 'it would take a server' : 'with no name, one more would be made';
      throw new Failure('badInput', `${what} at every start; send it with "regatta apply"`);
    }
    checkOffline(manifest, { runtime, portRanges });
  });
  return manifests;
}

/** A manifest's namespace must be `default`, or in the files, or stored. */
function checkNamespaces(manifests: readonly Manifest[], store: Store | undefined): Promise<void> {
  const given = manifests.filter(({ kind }) => kind === NAMESPACES).map(({ object }) => object.metadata.name);
  const known = new Set(['default', ...given]);
  return checkEach(manifests, async ({ object }) => {
    const { namespace: name } = object.metadata;
    if (!name || known.has(name) || (await store?.get(NAMESPACES, { name }).catch(ignoring('NotFound')))) return;
    throw new Failure('badInput', `there is no namespace ${name}; add a Namespace to the files`);
  });
}

/** Locks the folder and settles the ports. Whatever it refuses, it refuses before it changes anything. */
async function claim(folder: DataFolder, options: UpOptions, manifests: readonly Manifest[], log: Log) {
  const { runtime, listen, apiPort, allocatorPort, metricsPort } = options;
  await folder.checkUsable();
  const last = await folder.readSettings();
  if (last && last.runtime !== runtime) {
    const remedy = `Pass --runtime ${last.runtime}, or use another --data-dir`;
    throw new Failure('failed', `the data folder ${folder.path} was made for the ${last.runtime} runtime. ${remedy}`);
  }
  // The lock is tried first: a second start finds its ports taken too, but that is not its mistake.
  const existing = folder.hasDatabase() ? await folder.openStore(clock, log) : undefined;
  try {
    await checkNamespaces(manifests, existing);
    const unless = (taken: number, port?: number) => (port === taken || port === metricsPort ? undefined : port);
    const ports = {
      apiPort: await choosePort('--api-port', listen, apiPort, unless(allocatorPort, last?.apiPort)),
      allocatorPort: await choosePort('--allocator-port', listen, allocatorPort, unless(apiPort, last?.allocatorPort)),
    };
    if (metricsPort) await choosePort('--metrics-port', listen, metricsPort);
    if (!existing) await folder.create();
    await folder.makePrivate();
    return { ports, store: existing ?? (await folder.openStore(clock, log)) };
  } catch (error) {
    await existing?.close();
    throw error;
  }
}

/** A restart must not undo the scaling done since the last, so a manifest is applied only when it has changed. */
async function applyThroughApi(folder: DataFolder, manifests: readonly Manifest[]): Promise<void> {
  const endpoint = await folder.adminAccess();
  const client = new KubeClient(endpoint);
  const api = { endpoint, client, store: new KubernetesStore(client) };
  await applyManifests(api, manifests, { onlyChanged: true }).finally(() => client.close());
}

async function sayStopped(store: Store, { runtime }: UpOptions): Promise<void> {
  const count = (await store.list(GAME_SERVERS)).items.filter(isLive).length;
  const left = `${counted(count, 'game server')} left ${runtime === 'process' ? 'running' : 'as they are'}`;
  print(`Regatta has stopped, with ${left}. "regatta up" takes them back, and "regatta down" ends them.`);
}

export async function up(options: UpOptions): Promise<void> {
  // Left alone, V8 lets garbage pile up to three times what is in use, and seldom gives that memory back.
  setFlagsFromString('--heap-growing-percent=80');
  const { runtime, address, listen } = options;
  const portRanges = toPortRanges(options.portRange);
  await checkFlags(options, portRanges);
  const manifests = await readChecked(options, portRanges);

  const folder = new DataFolder(dataDirOf(options));
  const log = createLog('regatta', options.logLevel);
  let stop: (cause: 'signal' | 'down') => void = () => {};
  const stopping = new Promise<'signal' | 'down'>((resolve) => {
    stop = resolve;
  });
  // A terminal and `npm` may each send the signal, so a repeat changes nothing.
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop('signal'));

  const { store, ports } = await claim(folder, options, manifests, log);
  try {
    const onDown = () => stop('down');
    const services = await startServices({ ...options, ...ports, portRanges, folder, store, clock, log, onDown });
    try {
      await applyThroughApi(folder, manifests);
      if (runtime === 'process' && isLoopback(address) && !isLoopback(listen)) {
        warn(`players are given ${address}, which only this machine can reach. Set --address`);
      }
      const lines = [
        `Regatta is ready. It runs ${runtime === 'process' ? 'games as processes' : 'simulated games'} at ${address}.`,
        `  API:          ${services.apiUrl}`,
        `  Allocator:    ${services.allocatorUrl}`,
        ...(services.metricsUrl ? [`  Metrics:      ${services.metricsUrl}`] : []),
        `  Data folder:  ${folder.path}`,
      ];
      await Promise.race([stopping, services.lead(() => print(lines.join('\n')))]);
    } finally {
      await services.stop();
    }
    if ((await stopping) === 'down') print('Regatta has stopped, for "regatta down".');
    else await sayStopped(store, options);
  } finally {
    await store.close();
  }
}
