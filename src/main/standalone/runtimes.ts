// All that `regatta up` does differently for each --runtime.
import { Installation } from '../../adapters/containers/installation.ts';
import { ContainerLogs } from '../../adapters/containers/logs.ts';
import { ContainerStarter, checkEngine } from '../../adapters/containers/starter.ts';
import { distFile } from '../../adapters/dist.ts';
import type { StarterOptions } from '../../adapters/machine/driver.ts';
import { FileLogs } from '../../adapters/machine/logs.ts';
import { MachineRuntime } from '../../adapters/machine/runtime.ts';
import { checkGameUser } from '../../adapters/processes/accounts.ts';
import { checkPlatform } from '../../adapters/processes/process-table.ts';
import { ProcessStarter } from '../../adapters/processes/starter.ts';
import { SimulatedRuntime } from '../../adapters/simulated/runtime.ts';
import type { ContainerRules } from '../../domain/container/validation.ts';
import { isLoopback } from '../../domain/gameserver/addresses.ts';
import type { GameLogs } from '../../ports/game-logs.ts';
import type { Log } from '../../ports/log.ts';
import type { Runtime } from '../../ports/runtime.ts';
import { Failure } from '../../terminal/failure.ts';
import type { RuntimeName } from '../../terminal/options.ts';

/** The flags that only one runtime takes. */
export interface RuntimeFlags extends ContainerRules {
  readonly gameUser?: string;
}

interface RuntimeChoice {
  /** Ends the sentence "It runs". */
  readonly runs: string;
  /** Players can connect to its games, which run on when Regatta stops. */
  readonly hasRealGames: boolean;
  readonly flags: readonly (keyof RuntimeFlags)[];
  /** Refuses what could not work on this machine, and changes nothing. Returns the flags as `create` takes them. */
  check?(flags: RuntimeFlags, setting: Pick<StarterOptions, 'address' | 'dataDir'>): Promise<RuntimeFlags>;
  openLogs?(dataDir: string, log: Log): GameLogs;
  create(options: StarterOptions & RuntimeFlags): Runtime | Promise<Runtime>;
}

export const RUNTIMES: Readonly<Record<RuntimeName, RuntimeChoice>> = {
  process: {
    runs: 'games as processes',
    hasRealGames: true,
    flags: ['gameUser'],
    async check({ gameUser }, { address }) {
      checkPlatform();
      if (process.getuid?.() === 0 && !gameUser && !isLoopback(address)) {
        const remedy = 'Name an account for them with --game-user, or pass --game-user root';
        throw new Failure('badInput', `games that players reach at ${address} would run as root. ${remedy}`);
      }
      // `--game-user root` becomes no user, since games are then left as Regatta's own.
      return { gameUser: gameUser && (await checkGameUser(gameUser)) };
    },
    openLogs: (dataDir) => new FileLogs(dataDir),
    create: (options) =>
      new MachineRuntime(new ProcessStarter({ ...options, sidecarFile: distFile('process-sidecar.cjs') }), options),
  },
  container: {
    runs: 'games as containers',
    hasRealGames: true,
    flags: ['allowHostAccess'],
    check: (_, { dataDir }) => checkEngine(new Installation(dataDir)).then(() => ({})),
    openLogs: (dataDir, log) => new ContainerLogs(new Installation(dataDir), log),
    create: (options) =>
      new MachineRuntime(new ContainerStarter({ ...options, programsFolder: distFile('.') }), options),
  },
  simulated: {
    runs: 'simulated games',
    hasRealGames: false,
    flags: [],
    create: (options) => new SimulatedRuntime(options),
  },
};
