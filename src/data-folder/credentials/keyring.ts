import type { ApiTls } from '../../apiserver/server.ts';
import { RegattaError } from '../../domain/errors.ts';
import { isSameJson } from '../../domain/helpers/equal.ts';
import { quoted } from '../../domain/objects/causes.ts';
import { dnsLabelFault } from '../../domain/objects/names.ts';
import { toKubeconfig } from '../../manage/own-kubeconfig.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { keyIdOf, type TlsSource } from '../../wire/tls.ts';
import type { DataFolder } from '../folder.ts';
import { type Credentials, ensureCredentials } from './certificates.ts';
import { type Holder, isBuiltIn, issuedFolderOf, type Role, toIssued } from './holders.ts';

/** By the wall clock, which is read more often: a jump past the certificates' end shuts everyone out. */
const RENEW_EVERY_MS = 60_000;
export const TICK_MS = 1000;

const toApiTls = ({ ca, api, clients }: Credentials): ApiTls => ({
  ...api,
  ca,
  clientKeys: new Set(clients.map(({ cert }) => keyIdOf(cert))),
});

/** The certificates of a data folder whose lock is held. A client gets in only while its key is among them. */
export class Keyring {
  readonly #folder: DataFolder;
  readonly #names: readonly string[] | undefined;
  readonly #clock: Clock;
  readonly #listeners: (() => void)[] = [];
  /** As last written, by the credential's name. */
  readonly #kubeconfigs = new Map<string, string>();
  #credentials: Credentials;
  #apiTls: ApiTls;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** Without the servers' names, renewal is left to the next start. */
  static async open(folder: DataFolder, names: readonly string[] | undefined, clock: Clock): Promise<Keyring> {
    const nowMs = clock.nowMs();
    // A disk that takes no renewal must not prevent a start. `keepRenewing` tries again, and reports it.
    const first = await ensureCredentials(folder, { nowMs, names }).catch(() => ensureCredentials(folder, { nowMs }));
    return new Keyring(folder, names, clock, first);
  }

  private constructor(folder: DataFolder, names: readonly string[] | undefined, clock: Clock, first: Credentials) {
    this.#folder = folder;
    this.#names = names;
    this.#clock = clock;
    this.#credentials = first;
    this.#apiTls = toApiTls(first);
  }

  get apiTls(): ApiTls {
    return this.#apiTls;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Narrows the clients that a source trusts to ours. */
  guard(source: TlsSource): TlsSource {
    const current = () => ({ ...source.current(), clientKeys: this.#apiTls.clientKeys });
    return {
      current,
      onChange: (listener) => {
        source.onChange(() => listener(current()));
        this.onChange(() => listener(current()));
      },
    };
  }

  /** Issues what is due, and brings the kubeconfigs up to date. */
  renew(): Promise<void> {
    return this.inTurn(async () => this.#use(await this.#ensure()));
  }

  /** Resolves after the first round, and goes on until the signal aborts. */
  async keepRenewing(log: Log, signal: AbortSignal): Promise<void> {
    const clock = this.#clock;
    const triedAtMs = clock.nowMs();
    await this.renew().catch((err: unknown) => log.error({ err }, 'Cannot renew the certificates'));
    const awaitNextRound = async () => {
      do await sleep(clock, TICK_MS, signal);
      while (!signal.aborted && Math.abs(clock.nowMs() - triedAtMs) < RENEW_EVERY_MS);
      if (!signal.aborted) void this.keepRenewing(log, signal);
    };
    void awaitNextRound();
  }

  issue(name: string, role: Role): Promise<void> {
    return this.inTurn(async () => {
      const fault = dnsLabelFault(name);
      if (fault) throw new RegattaError('Invalid', `the name ${quoted(name)} ${fault}`);
      if (this.#find(name)) throw new RegattaError('AlreadyExists', `there is already a credential named ${name}`);
      // A revocation that was cut short can leave its key, which must not come back into use.
      await this.#folder.remove(issuedFolderOf(name));
      this.#use(await this.#ensure([toIssued(name, role)]));
    });
  }

  /** A built-in credential gets a new key in its place. */
  revoke(name: string): Promise<void> {
    return this.inTurn(async () => {
      const holder = this.#find(name);
      if (!holder) throw new RegattaError('NotFound', `there is no credential named ${quoted(name)}`);
      // This one removal revokes it, and needs no room on the disk. A built-in key that stayed would get a new certificate.
      await this.#folder.remove(`tls/${holder.stem}.${isBuiltIn(name) ? 'key' : 'crt'}`);
      let left: Credentials = {
        ...this.#credentials,
        clients: this.#credentials.clients.filter((each) => each !== holder),
      };
      try {
        if (isBuiltIn(name)) left = await this.#ensure();
        else await this.#folder.remove(issuedFolderOf(name));
      } finally {
        this.#use(left);
      }
    });
  }

  #find(name: string): Holder | undefined {
    return this.#credentials.clients.find((client) => client.name === name);
  }

  /** Runs while nothing else changes the files. A renewal beside a revocation could write the certificate back. */
  inTurn<T>(action: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(action, action);
    this.#lastTurn = turn;
    return turn;
  }

  async #ensure(added: readonly Holder[] = []): Promise<Credentials> {
    const folder = this.#folder;
    const credentials = await ensureCredentials(folder, { nowMs: this.#clock.nowMs(), names: this.#names, added });
    const { ca } = credentials;
    const url = (await folder.readSettings())?.apiUrl ?? '';
    for (const { name, kubeconfig, cert, key } of credentials.clients) {
      const text = toKubeconfig({ url, ca, cert, key });
      // A user may have edited it, so it is left alone unless there is news.
      if (!kubeconfig || this.#kubeconfigs.get(name) === text) continue;
      await folder.write(kubeconfig, text);
      if (!isBuiltIn(name)) await folder.write(`${issuedFolderOf(name)}/ca.crt`, ca);
      this.#kubeconfigs.set(name, text);
    }
    return credentials;
  }

  #use(credentials: Credentials): void {
    if (isSameJson(credentials, this.#credentials)) return;
    this.#credentials = credentials;
    this.#apiTls = toApiTls(credentials);
    for (const listener of this.#listeners) listener();
  }
}
