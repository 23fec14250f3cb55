// `regatta credentials`, and its other half in a running `regatta up`.
import { X509Certificate } from 'node:crypto';
import { sendJson } from '../../apiserver/reply.ts';
import { RegattaError } from '../../domain/errors.ts';
import { toTimestamp } from '../../domain/objects/meta.ts';
import { systemClock } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { dataDirOf } from '../../terminal/options.ts';
import { aligner, note, print } from '../../terminal/output.ts';
import { type AdminPage, checkPost, runOnFolder } from '../admin-page.ts';
import { DataFolder } from '../folder.ts';
import { isBuiltIn, issuedFolderOf, type Role, readHolders } from './holders.ts';
import { Keyring } from './keyring.ts';

export const CREDENTIALS_PATH = '/regatta/credentials';

interface Options {
  readonly dataDir?: string;
}

type Order = Readonly<Partial<Record<'issue' | 'role' | 'revoke', string>>>;

function obey(keyring: Keyring, { issue, role, revoke }: Order): Promise<void> {
  if (revoke !== undefined) return keyring.revoke(revoke);
  if (issue !== undefined && (role === 'admin' || role === 'allocator')) return keyring.issue(issue, role);
  throw new RegattaError('BadRequest', 'give a name to revoke, or a name to issue and its role');
}

export const credentialsPage =
  (keyring: Keyring, log: Log): AdminPage =>
  async (request, response) => {
    checkPost(request);
    const { issue, role, revoke } = Object.fromEntries(
      new URLSearchParams(request.url?.slice(CREDENTIALS_PATH.length)),
    );
    await obey(keyring, { issue, role, revoke });
    log.info({ credential: revoke ?? issue, role }, revoke ? 'Revoked a credential' : 'Issued a credential');
    sendJson(response, 200, {});
  };

const send = (folder: DataFolder, order: Order) =>
  runOnFolder(folder, {
    running: (client) => client.request<void>({ method: 'POST', path: CREDENTIALS_PATH, query: order }),
    stopped: async () => obey(await Keyring.open(folder, undefined, systemClock), order),
  });

export async function issue(name: string, options: Options & { readonly role: Role }): Promise<void> {
  const folder = new DataFolder(dataDirOf(options));
  await send(folder, { issue: name, role: options.role });
  note(`Issued ${name}, an ${options.role}. Its ca.crt, client.crt, client.key and kubeconfig are in:`);
  print(folder.pathOf(issuedFolderOf(name)));
}

export async function revoke(name: string, options: Options): Promise<void> {
  await send(new DataFolder(dataDirOf(options)), { revoke: name });
  print(`Revoked ${name}.${isBuiltIn(name) ? ' Its files in the data folder now hold a new credential.' : ''}`);
}

export async function list(options: Options): Promise<void> {
  const folder = new DataFolder(dataDirOf(options));
  await folder.checkExists();
  const rows = [['NAME', 'ROLE', 'EXPIRES', 'CERTIFICATE']];
  for (const { name, role, stem } of await readHolders(folder)) {
    const cert = await folder.read(`tls/${stem}.crt`);
    if (cert) rows.push([name, role, toTimestamp(Date.parse(new X509Certificate(cert).validTo)), `tls/${stem}.crt`]);
  }
  print(aligner()(rows));
}
