import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Identity, Subject } from '../../adapters/pki/issue.ts';
import { ADMINS, ALLOCATORS } from '../../apiserver/credentials.ts';
import { Failure } from '../../cli/failure.ts';
import type { DataFolder } from './data-folder.ts';

const YEAR_MS = 365 * 24 * 3_600_000;
/** Each is renewed halfway, so a copy taken at any time lasts at least half as long. */
const AUTHORITY_LIFETIME_MS = 20 * YEAR_MS;
const LIFETIME_MS = 2 * YEAR_MS;
const AUTHORITY_NAME = 'Regatta CA';

const GROUPS = { admin: ADMINS, allocator: ALLOCATORS };
export type Role = keyof typeof GROUPS;

/** Someone who is let in, and where their files are. */
export interface Holder {
  readonly name: string;
  readonly role: Role;
  /** Their certificate and key are `tls/STEM.crt` and `tls/STEM.key`. */
  readonly stem: string;
  readonly kubeconfig?: string;
}

export type Client = Holder & Identity;

export const BUILT_IN: readonly Holder[] = [
  { name: 'admin', role: 'admin', stem: 'admin', kubeconfig: 'kubeconfig' },
  { name: 'matchmaker', role: 'allocator', stem: 'client' },
];

export const isBuiltIn = (name: string): boolean => BUILT_IN.some((holder) => holder.name === name);

export const issuedFolderOf = (name: string): string => `tls/issued/${name}`;

export const toIssued = (name: string, role: Role): Holder => ({
  name,
  role,
  stem: `issued/${name}/client`,
  kubeconfig: `${issuedFolderOf(name)}/kubeconfig`,
});

export interface Credentials {
  readonly ca: string;
  readonly api: Identity;
  /** All that may come in. */
  readonly clients: readonly Client[];
}

// Most starts issue nothing, and the library is slow to load.
const issuer = () => import('../../adapters/pki/issue.ts');

async function readParsed<T>(folder: DataFolder, name: string, parse: (pem: string) => T) {
  const pem = await folder.read(name);
  try {
    return pem === undefined ? undefined : { pem, parsed: parse(pem) };
  } catch {
    throw new Failure('failed', `${folder.pathOf(name)} is damaged. Restore it, or delete it to have a new one made`);
  }
}

/** A certificate is written last and removed first, so it alone says that a credential exists. */
export async function readIssued(folder: DataFolder): Promise<Holder[]> {
  const holders: Holder[] = [];
  for (const name of await folder.foldersIn('tls/issued')) {
    const cert = await readParsed(folder, `${issuedFolderOf(name)}/client.crt`, (pem) => new X509Certificate(pem));
    if (cert) holders.push(toIssued(name, cert.parsed.toLegacyObject().subject.O === ADMINS ? 'admin' : 'allocator'));
  }
  return holders;
}

/** Every key and certificate, by its path in the data folder. */
export async function readCredentialFiles(folder: DataFolder): Promise<Record<string, string>> {
  const holders = [...BUILT_IN, ...(await readIssued(folder))];
  const files: Record<string, string> = {};
  for (const stem of ['ca', 'server', 'api', ...holders.map((holder) => holder.stem)]) {
    for (const path of [`tls/${stem}.key`, `tls/${stem}.crt`]) {
      const text = await folder.read(path);
      if (text) files[path] = text;
    }
  }
  return files;
}

interface Need {
  /** Whether the certificate is one to keep, given that it fits its key. */
  isGood(certificate: X509Certificate): boolean;
  /** Whether someone else put it there. */
  isForeign?(certificate: X509Certificate): boolean;
  issue(key: string | undefined): Promise<Identity>;
}

/** Brings `tls/NAME.crt` and `tls/NAME.key` up to date. A key is never replaced. */
async function ensureIdentity(folder: DataFolder, name: string, need: Need): Promise<Identity> {
  const cert = await readParsed(folder, `tls/${name}.crt`, (pem) => new X509Certificate(pem));
  const key = await readParsed(folder, `tls/${name}.key`, createPrivateKey);
  if (cert && need.isForeign?.(cert.parsed)) return { cert: cert.pem, key: key?.pem ?? '' };
  if (cert && key && cert.parsed.checkPrivateKey(key.parsed) && need.isGood(cert.parsed)) {
    return { cert: cert.pem, key: key.pem };
  }
  const identity = await need.issue(key?.pem);
  await folder.write(`tls/${name}.key`, identity.key);
  await folder.write(`tls/${name}.crt`, identity.cert);
  return identity;
}

const isFresh = ({ validFrom, validTo }: X509Certificate, nowMs: number, lifetimeMs: number): boolean =>
  nowMs >= Date.parse(validFrom) && Date.parse(validTo) - nowMs > lifetimeMs / 2;

function hasExactly(certificate: X509Certificate, names: readonly string[]): boolean {
  const listed = certificate.subjectAltName?.split(', ') ?? [];
  const has = (name: string) => (isIP(name) ? certificate.checkIP(name) : listed.includes(`DNS:${name}`));
  return listed.length === names.length && names.every(has);
}

/** Issues each certificate that is missing, past half its life, or no longer has the server's names. */
export async function ensureCredentials(
  folder: DataFolder,
  names: readonly string[] | undefined,
  nowMs: number,
  added: readonly Holder[] = [],
): Promise<Credentials> {
  const authority = await ensureIdentity(folder, 'ca', {
    isGood: (certificate) => isFresh(certificate, nowMs, AUTHORITY_LIFETIME_MS),
    issue: async (key) =>
      (await issuer()).issueAuthority(AUTHORITY_NAME, { nowMs, lifetimeMs: AUTHORITY_LIFETIME_MS }, key),
  });
  const { publicKey } = new X509Certificate(authority.cert);
  const needOf = (subject: Subject): Need => ({
    isGood: (certificate) =>
      certificate.verify(publicKey) &&
      isFresh(certificate, nowMs, LIFETIME_MS) &&
      hasExactly(certificate, subject.names ?? []),
    issue: async (key) =>
      (await issuer()).issueCertificate(authority, subject, { nowMs, lifetimeMs: LIFETIME_MS }, key),
  });
  const serverNeedOf = (commonName: string): Need =>
    names ? needOf({ commonName, names }) : { ...needOf({ commonName, names: ['localhost'] }), isGood: () => true };
  // The allocator's is apart from the API's, so that users can put their own in its place without cutting off sidecars.
  await ensureIdentity(folder, 'server', {
    ...serverNeedOf('Regatta allocator'),
    isForeign: (certificate) => certificate.issuer !== `CN=${AUTHORITY_NAME}`,
  });
  const api = await ensureIdentity(folder, 'api', serverNeedOf('Regatta API'));
  const clients: Client[] = [];
  for (const holder of [...BUILT_IN, ...(await readIssued(folder)), ...added]) {
    const need = needOf({ commonName: holder.name, organization: GROUPS[holder.role] });
    clients.push({ ...holder, ...(await ensureIdentity(folder, holder.stem, need)) });
  }
  return { ca: authority.cert, api, clients };
}
