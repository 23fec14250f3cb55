import { homedir, tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { RegattaError } from '../../domain/errors.ts';
import { portVariablesOf } from '../../domain/gameserver/port-env.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import { type Program, resolveProgram, toLiteral } from '../../domain/inputs/environment.ts';
import { expandFile } from '../../domain/inputs/expand-file.ts';
import { filesOf, variablesOf } from '../../domain/inputs/resolve.ts';
import {
  expandedVolumesOf,
  FOLDER_VARIABLE,
  NAME_VARIABLE,
  refersToFolder,
  withinFolder,
} from '../../domain/inputs/server-folder.ts';
import type { Machine, PodContext } from '../../domain/inputs/sources.ts';
import type { Container } from '../../domain/objects/core.ts';
import { parseQuantityNanos } from '../../domain/objects/quantity.ts';
import { toPodMetadata } from '../../domain/pod/build.ts';
import { boundPortOf } from '../../domain/process/host-ports.ts';
import { linksOf } from '../../domain/process/mounts.ts';
import type { Store } from '../../ports/store.ts';
import { loadPodContext } from '../pod-inputs.ts';
import { type Account, findAccount } from './accounts.ts';
import type { FolderPlan } from './server-folders.ts';

/** The files of each volume. Those to expand see the game's variables, but not the SDK's ports, which are not known yet. */
function volumesOf(server: GameServer, pod: PodContext, game: Program | undefined): FolderPlan['volumes'] {
  const expanded = expandedVolumesOf(server.spec.template);
  const env = game && expanded.length > 0 ? resolveProgram(game, new Map()).env : {};
  return new Map(
    (pod.spec.volumes ?? []).map((volume) => {
      const files = filesOf(pod, volume) ?? [];
      if (!expanded.includes(volume.name)) return [volume.name, files];
      return [volume.name, files.map((file) => ({ ...file, content: expandFile(file.content, env) }))];
    }),
  );
}

/** Turns a server's containers into programs and files, by looking up the users, ConfigMaps and Secrets that they name. */
export class ProgramResolver {
  readonly #store: Store;
  readonly #machine: Omit<Machine, 'capacity'>;
  readonly #gameUser: string | undefined;
  /** Each look-up forks, so each is made once. */
  readonly #accounts = new Map<string, Promise<Account>>();

  constructor(store: Store, machine: Omit<Machine, 'capacity'>, gameUser: string | undefined) {
    this.#store = store;
    this.#machine = machine;
    this.#gameUser = gameUser;
  }

  /** The game comes first. */
  async resolve(server: GameServer, path: string): Promise<{ programs: Program[]; folder: FolderPlan }> {
    const { spec } = server.spec.template;
    const metadata = { ...toPodMetadata(server), uid: server.metadata.uid };
    const pod = await loadPodContext(this.#store, { metadata, spec }, this.#machine);
    const isGame = ({ name }: Container) => name === server.spec.container;
    const ordered = spec.containers.toSorted((a, b) => Number(isGame(b)) - Number(isGame(a)));
    const programs = await Promise.all(ordered.map((container) => this.#programOf(server, pod, container, path)));
    const [game] = programs;
    const links = linksOf(spec);
    const isNeeded = links.length > 0 || spec.containers.some(refersToFolder);
    return { programs, folder: { path, owner: game?.user, volumes: volumesOf(server, pod, game), links, isNeeded } };
  }

  async #programOf(server: GameServer, pod: PodContext, container: Container, folder: string): Promise<Program> {
    const account = await this.#userOf(server, container);
    const inherited = {
      PATH: process.env.PATH ?? '/usr/local/bin:/usr/bin:/bin',
      HOME: account?.home ?? homedir(),
      TMPDIR: account ? '/tmp' : tmpdir(),
      LANG: process.env.LANG ?? 'C.UTF-8',
    };
    const provided = [
      ...portVariablesOf(server, boundPortOf),
      { name: NAME_VARIABLE, value: server.metadata.name },
      { name: FOLDER_VARIABLE, value: toLiteral(folder) },
    ];
    const inFolder = withinFolder(container.workingDir);
    const env = [
      ...Object.entries(inherited).map(([name, value]) => ({ name, value: toLiteral(value) })),
      ...variablesOf(pod, { ...container, env: [...provided, ...(container.env ?? [])] }),
    ];
    return {
      container: container.name,
      argv: [...(container.command ?? []), ...(container.args ?? [])],
      env,
      workingDir: inFolder === undefined ? resolve(container.workingDir ?? '') : resolve(folder, inFolder),
      // As on Kubernetes, zero is no limit.
      memoryLimitBytes: Number((parseQuantityNanos(container.resources?.limits?.memory ?? 0) ?? 0n) / 10n ** 9n),
      user: account && { uid: account.uid, gid: account.gid },
    };
  }

  /** Nothing means Regatta's own user and group. */
  async #userOf(server: GameServer, container: Container): Promise<Account | undefined> {
    const ofPod = server.spec.template.spec.securityContext;
    const ofContainer = container.securityContext;
    const user = (ofContainer?.runAsUser ?? ofPod?.runAsUser)?.toString() ?? this.#gameUser;
    const account = user === undefined ? undefined : await this.#accountOf(user);
    const own = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0, home: homedir() };
    const { uid, gid: usualGid, home } = account === undefined || account.uid === own.uid ? own : account;
    const gid = ofContainer?.runAsGroup ?? ofPod?.runAsGroup ?? usualGid;

    const refuse = (why: string) => new RegattaError('Forbidden', `Container ${container.name} ${why}`);
    if (uid === 0 && this.#gameUser !== undefined) {
      throw refuse('asks to run as root, which --game-user rules out. Remove runAsUser, or name another user.');
    }
    if (uid === 0 && (ofContainer?.runAsNonRoot ?? ofPod?.runAsNonRoot)) {
      throw refuse('has runAsNonRoot but would run as root. Set runAsUser, or start Regatta with --game-user.');
    }
    if (uid === own.uid && gid === own.gid) return undefined;
    if (own.uid !== 0) {
      throw refuse(
        `asks to run as ${uid}:${gid}, which only root can arrange. Remove runAsUser and runAsGroup, or run Regatta as root.`,
      );
    }
    return { uid, gid, home };
  }

  #accountOf(user: string): Promise<Account> {
    let account = this.#accounts.get(user);
    if (!account) {
      account = findAccount(user);
      this.#accounts.set(user, account);
      account.catch(() => this.#accounts.delete(user));
    }
    return account;
  }
}
