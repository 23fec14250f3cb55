// Who is let in, as the files of a data folder say.
import { X509Certificate } from 'node:crypto';
import { ADMINS, ALLOCATORS } from '../../apiserver/credentials.ts';
import type { DataFolder } from '../folder.ts';

export const GROUPS = { admin: ADMINS, allocator: ALLOCATORS };
export type Role = keyof typeof GROUPS;

/** Someone who is let in, and where their files are. */
export interface Holder {
  readonly name: string;
  readonly role: Role;
  /** Their certificate and key are `tls/STEM.crt` and `tls/STEM.key`. */
  readonly stem: string;
  readonly kubeconfig?: string;
}

const BUILT_IN: readonly Holder[] = [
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

/** A certificate is written last and removed first, so it alone says that an issued credential exists. */
export async function readHolders(folder: DataFolder): Promise<Holder[]> {
  const holders = [...BUILT_IN];
  for (const name of await folder.foldersIn('tls/issued')) {
    const cert = await folder.readPem(`${issuedFolderOf(name)}/client.crt`, (pem) => new X509Certificate(pem));
    if (cert) holders.push(toIssued(name, cert.parsed.toLegacyObject().subject.O === ADMINS ? 'admin' : 'allocator'));
  }
  return holders;
}

/** Every key and certificate, by its path in the data folder. */
export async function readCredentialFiles(folder: DataFolder): Promise<Record<string, string>> {
  const holders = await readHolders(folder);
  const files: Record<string, string> = {};
  for (const stem of ['ca', 'server', 'api', ...holders.map((holder) => holder.stem)]) {
    for (const path of [`tls/${stem}.key`, `tls/${stem}.crt`]) {
      const text = await folder.read(path);
      if (text) files[path] = text;
    }
  }
  return files;
}
