// Who is let in, as the files of a data folder say.
import { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { type Grant, grantOf, isRole, type Role } from '../../domain/access/roles.ts';
import type { DataFolder } from '../folder.ts';

/** Someone who is let in by a certificate, and where their files are. */
export interface Holder extends Grant {
  /** Their certificate and key are `tls/STEM.crt` and `tls/STEM.key`. */
  readonly stem: string;
  readonly kubeconfig?: string;
  /** For its first certificate, if not the usual one. */
  readonly lifetimeMs?: number;
}

/** Someone who is let in by a token, of which only the hash is kept. */
export interface Bearer extends Grant {
  readonly sha256: string;
}

const BUILT_IN: readonly Holder[] = [
  { name: 'admin', role: 'admin', stem: 'admin', kubeconfig: 'kubeconfig' },
  { name: 'matchmaker', role: 'allocator', stem: 'client' },
];

export const isBuiltIn = (name: string): boolean => BUILT_IN.some((holder) => holder.name === name);

export const issuedFolderOf = (name: string): string => `tls/issued/${name}`;

export const tokenFileOf = (name: string): string => `${issuedFolderOf(name)}/token.json`;

export const toIssued = (grant: Grant): Holder => ({
  ...grant,
  stem: `issued/${grant.name}/client`,
  kubeconfig: `${issuedFolderOf(grant.name)}/kubeconfig`,
});

/** A certificate is written last and removed first, so it alone says that an issued credential exists. */
export async function readHolders(folder: DataFolder): Promise<Holder[]> {
  const holders = [...BUILT_IN];
  for (const name of await folder.foldersIn('tls/issued')) {
    const cert = await folder.readPem(`${issuedFolderOf(name)}/client.crt`, (pem) => new X509Certificate(pem));
    const grant = cert && grantOf(cert.parsed.toLegacyObject().subject);
    if (grant) holders.push(toIssued({ ...grant, name }));
  }
  return holders;
}

const tokenFile = z.object({ role: z.custom<Role>(isRole), namespace: z.string().optional(), sha256: z.string() });

export async function readBearers(folder: DataFolder): Promise<Bearer[]> {
  const bearers: Bearer[] = [];
  for (const name of await folder.foldersIn('tls/issued')) {
    const file = await folder.readPem(tokenFileOf(name), (text) => tokenFile.parse(JSON.parse(text)));
    if (file) bearers.push({ name, ...file.parsed });
  }
  return bearers;
}

/** Every key, certificate and token's hash, by its path in the data folder. */
export async function readCredentialFiles(folder: DataFolder): Promise<Record<string, string>> {
  const stems = ['ca', 'server', 'api', ...(await readHolders(folder)).map(({ stem }) => stem)];
  const paths = [
    ...stems.flatMap((stem) => [`tls/${stem}.key`, `tls/${stem}.crt`]),
    ...(await readBearers(folder)).map(({ name }) => tokenFileOf(name)),
  ];
  const files: Record<string, string> = {};
  for (const path of paths) {
    const text = await folder.read(path);
    if (text) files[path] = text;
  }
  return files;
}
