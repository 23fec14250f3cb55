import { homedir, tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { ignoring, RegattaError } from '../../domain/errors.ts';
import { portVariablesOf } from '../../domain/gameserver/port-env.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import { entryOf } from '../../domain/helpers/maps.ts';
import { SECRETS } from '../../domain/kinds.ts';
import type { Container, EnvVar } from '../../domain/objects/core.ts';
import { type Program, toLiteral } from '../../domain/process/environment.ts';
import { fieldReaderOf, type Machine } from '../../domain/process/fields.ts';
import { boundPortOf } from '../../domain/process/host-ports.ts';
import type { Store } from '../../ports/store.ts';
import { type Account, findAccount } from './accounts.ts';

/** Turns a server's containers into programs, by looking up the users and Secrets that they name. */
export class ProgramResolver {
  readonly #store: Store;
  readonly #machine: Machine;
  readonly #gameUser: string | undefined;
  /** Each look-up forks, so each is made once. */
  readonly #accounts = new Map<string, Promise<Account>>();

  constructor(store: Store, machine: Machine, gameUser: string | undefined) {
    this.#store = store;
    this.#machine = machine;
    this.#gameUser = gameUser;
  }

  /** The game comes first. */
  programsOf(server: GameServer): Promise<Program[]> {
    const { containers } = server.spec.template.spec;
    const isGame = ({ name }: Container) => name === server.spec.container;
    const ordered = containers.toSorted((a, b) => Number(isGame(b)) - Number(isGame(a)));
    return Promise.all(ordered.map((container) => this.#programOf(server, container)));
  }

  async #programOf(server: GameServer, container: Container): Promise<Program> {
    const account = await this.#userOf(server, container);
    const inherited = {
      PATH: process.env.PATH ?? '/usr/local/bin:/usr/bin:/bin',
      HOME: account?.home ?? homedir(),
      TMPDIR: account ? '/tmp' : tmpdir(),
      LANG: process.env.LANG ?? 'C.UTF-8',
    };
    const env = [
      ...Object.entries(inherited).map(([name, value]) => ({ name, value: toLiteral(value) })),
      ...portVariablesOf(server, boundPortOf),
    ];
    for (const variable of container.env ?? []) {
      const value = await this.#valueOf(server, variable);
      if (value !== undefined) env.push({ name: variable.name, value });
    }
    return {
      container: container.name,
      argv: [...(container.command ?? []), ...(container.args ?? [])],
      env,
      workingDir: resolve(container.workingDir ?? ''),
      user: account && { uid: account.uid, gid: account.gid },
    };
  }

  async #valueOf(server: GameServer, { name, value, valueFrom }: EnvVar): Promise<string | undefined> {
    if (valueFrom?.fieldRef)
      return toLiteral(fieldReaderOf(valueFrom.fieldRef.fieldPath)?.(server, this.#machine) ?? '');
    const ref = valueFrom?.secretKeyRef;
    if (!ref) return value ?? '';

    const { namespace } = server.metadata;
    const secret = await this.#store.get(SECRETS, { namespace, name: ref.name }).catch(ignoring('NotFound'));
    const encoded = entryOf(secret?.data, ref.key);
    if (encoded !== undefined) return toLiteral(Buffer.from(encoded, 'base64').toString());
    if (ref.optional) return undefined;
    // As on Kubernetes, the server waits: the Secret may be the next thing applied.
    throw new RegattaError(
      'NotFound',
      `Variable ${name} needs key ${ref.key} of Secret ${namespace}/${ref.name}. The game starts once that exists.`,
    );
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
