import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Identity, Subject } from '../../adapters/pki/issue.ts';
import { ADMINS, ALLOCATORS } from '../../apiserver/credentials.ts';
import { Failure } from '../../cli/failure.ts';
import { isSameJson } from '../../domain/objects/equal.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import type { DataFolder } from './data-folder.ts';

const YEAR_MS = 365 * 24 * 3_600_000;
/** Each is renewed halfway, so a copy taken at any time lasts at least half as long. */
const AUTHORITY_LIFETIME_MS = 20 * YEAR_MS;
const LIFETIME_MS = 2 * YEAR_MS;
const CHECK_EVERY_MS = 3_600_000;
const AUTHORITY_NAME = 'Regatta CA';

export interface Credentials {
  readonly ca: string;
  readonly api: Identity;
  readonly admin: Identity;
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

const isFresh = ({ validFrom, validTo }: X509Certificate, nowMs: number): boolean =>
  nowMs >= Date.parse(validFrom) && nowMs < (Date.parse(validFrom) + Date.parse(validTo)) / 2;

function hasExactly(certificate: X509Certificate, names: readonly string[]): boolean {
  const listed = certificate.subjectAltName?.split(', ') ?? [];
  const has = (name: string) => (isIP(name) ? certificate.checkIP(name) : listed.includes(`DNS:${name}`));
  return listed.length === names.length && names.every(has);
}

/** Issues each certificate that is missing, past half its life, or no longer has the server's names. */
export async function ensureCredentials(
  folder: DataFolder,
  names: readonly string[],
  nowMs: number,
): Promise<Credentials> {
  const authority = await ensureIdentity(folder, 'ca', {
    isGood: (certificate) => isFresh(certificate, nowMs),
    issue: async (key) =>
      (await issuer()).issueAuthority(AUTHORITY_NAME, { nowMs, lifetimeMs: AUTHORITY_LIFETIME_MS }, key),
  });
  const { publicKey } = new X509Certificate(authority.cert);
  const needOf = (subject: Subject): Need => ({
    isGood: (certificate) =>
      certificate.verify(publicKey) && isFresh(certificate, nowMs) && hasExactly(certificate, subject.names ?? []),
    issue: async (key) =>
      (await issuer()).issueCertificate(authority, subject, { nowMs, lifetimeMs: LIFETIME_MS }, key),
  });
  // The allocator's is apart from the API's, so that users can put their own in its place without cutting off sidecars.
  await ensureIdentity(folder, 'server', {
    ...needOf({ commonName: 'Regatta allocator', names }),
    isForeign: (certificate) => certificate.issuer !== `CN=${AUTHORITY_NAME}`,
  });
  await ensureIdentity(folder, 'client', needOf({ commonName: 'matchmaker', organization: ALLOCATORS }));
  return {
    ca: authority.cert,
    api: await ensureIdentity(folder, 'api', needOf({ commonName: 'Regatta API', names })),
    admin: await ensureIdentity(folder, 'admin', needOf({ commonName: 'admin', organization: ADMINS })),
  };
}

/** Checks the certificates every hour until the signal aborts, and hands over the credentials when they have changed. */
export async function keepRenewing(
  { folder, names, clock, log }: { folder: DataFolder; names: readonly string[]; clock: Clock; log: Log },
  initial: Credentials,
  use: (renewed: Credentials) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  for (let inUse = initial; ; ) {
    await sleep(clock, CHECK_EVERY_MS, signal);
    if (signal.aborted) return;
    try {
      const credentials = await ensureCredentials(folder, names, clock.nowMs());
      if (!isSameJson(credentials, inUse)) await use(credentials);
      inUse = credentials;
    } catch (err) {
      log.error({ err }, 'Cannot renew the certificates');
    }
  }
}
