// Keeps the certificates of a data folder up to date.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Identity, Subject } from '../../adapters/pki/issue.ts';
import { groupOf } from '../../domain/access/roles.ts';
import type { DataFolder } from '../folder.ts';
import { type Bearer, type Holder, readBearers, readHolders } from './holders.ts';

const YEAR_MS = 365 * 24 * 3_600_000;
/** Each is renewed halfway, so a copy taken at any time lasts at least half as long. */
const LIFETIME_MS = 2 * YEAR_MS;
/** Sidecars and other machines hold copies of the CA, which must stay good whatever the clock said when it was made. */
const FOR_GOOD = { nowMs: 0, lifetimeMs: 1000 * YEAR_MS };
const AUTHORITY_NAME = 'Regatta CA';

export interface Credentials {
  readonly ca: string;
  readonly api: Identity;
  /** These and the bearers are all that may come in. */
  readonly clients: readonly (Holder & Identity)[];
  readonly bearers: readonly Bearer[];
}

export interface Upkeep {
  readonly nowMs: number;
  /** The servers' names. Without them nothing is renewed, and only what is missing is issued. */
  readonly names?: readonly string[];
  readonly added?: readonly Holder[];
}

// Most starts issue nothing, and the library is slow to load.
const issuer = () => import('../../adapters/pki/issue.ts');

interface Need {
  /** Whether the certificate is one to keep, given that it fits its key. */
  isGood(certificate: X509Certificate): boolean;
  /** Whether someone else put it there. */
  isForeign?(certificate: X509Certificate): boolean;
  issue(key: string | undefined): Promise<Identity>;
}

/** Brings `tls/NAME.crt` and `tls/NAME.key` up to date. A key is never replaced. */
async function ensureIdentity(folder: DataFolder, name: string, need: Need): Promise<Identity> {
  const cert = await folder.readPem(`tls/${name}.crt`, (pem) => new X509Certificate(pem));
  const key = await folder.readPem(`tls/${name}.key`, createPrivateKey);
  if (cert && need.isForeign?.(cert.parsed)) return { cert: cert.pem, key: key?.pem ?? '' };
  if (cert && key && cert.parsed.checkPrivateKey(key.parsed) && need.isGood(cert.parsed)) {
    return { cert: cert.pem, key: key.pem };
  }
  const identity = await need.issue(key?.pem);
  await folder.write(`tls/${name}.key`, identity.key);
  await folder.write(`tls/${name}.crt`, identity.cert);
  return identity;
}

const holdsAtAnyEarlierTime = ({ validFrom }: X509Certificate): boolean => Date.parse(validFrom) === 0;

const isFresh = (certificate: X509Certificate, nowMs: number): boolean =>
  holdsAtAnyEarlierTime(certificate) && Date.parse(certificate.validTo) - nowMs > LIFETIME_MS / 2;

function hasExactly(certificate: X509Certificate, names: readonly string[]): boolean {
  const listed = certificate.subjectAltName?.split(', ') ?? [];
  const has = (name: string) => (isIP(name) ? certificate.checkIP(name) : listed.includes(`DNS:${name}`));
  return listed.length === names.length && names.every(has);
}

/** Issues each certificate that is missing, past half its life, or no longer has the server's names. */
export async function ensureCredentials(
  folder: DataFolder,
  { nowMs, names, added = [] }: Upkeep,
): Promise<Credentials> {
  const authority = await ensureIdentity(folder, 'ca', {
    isGood: (certificate) => !names || isFresh(certificate, nowMs),
    issue: async (key) => (await issuer()).issueAuthority(AUTHORITY_NAME, FOR_GOOD, key),
  });
  const { publicKey } = new X509Certificate(authority.cert);
  const needOf = (subject: Subject, lifetimeMs = LIFETIME_MS): Need => ({
    isGood: (certificate) =>
      certificate.verify(publicKey) &&
      (!names || (isFresh(certificate, nowMs) && hasExactly(certificate, subject.names ?? []))),
    issue: async (key) => (await issuer()).issueCertificate(authority, subject, { nowMs, lifetimeMs }, key),
  });
  const serverNeedOf = (commonName: string) => needOf({ commonName, names: names ?? ['localhost'] });
  // The allocator's is apart from the API's, so that users can put their own in its place without cutting off sidecars.
  await ensureIdentity(folder, 'server', {
    ...serverNeedOf('Regatta allocator'),
    isForeign: (certificate) => certificate.issuer !== `CN=${AUTHORITY_NAME}`,
  });
  const api = await ensureIdentity(folder, 'api', serverNeedOf('Regatta API'));
  const clients = [];
  for (const holder of [...(await readHolders(folder)), ...added]) {
    const need = needOf(
      { commonName: holder.name, organization: groupOf(holder.role), unit: holder.namespace },
      holder.lifetimeMs,
    );
    clients.push({ ...holder, ...(await ensureIdentity(folder, holder.stem, need)) });
  }
  return { ca: authority.cert, api, clients, bearers: await readBearers(folder) };
}
