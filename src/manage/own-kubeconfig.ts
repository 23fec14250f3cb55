// The kubeconfig that `regatta up` writes. A command can read it back without loading a YAML or Kubernetes library.
import { readFileSync, statSync } from 'node:fs';

export interface Access {
  readonly url: string;
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

const toBase64 = (text: string) => Buffer.from(text).toString('base64');

export const toKubeconfig = ({ url, ca, cert, key }: Access): string => `apiVersion: v1
kind: Config
current-context: regatta
contexts:
- name: regatta
  context:
    cluster: regatta
    user: regatta-admin
    namespace: default
clusters:
- name: regatta
  cluster:
    server: ${url}
    certificate-authority-data: ${toBase64(ca)}
users:
- name: regatta-admin
  user:
    client-certificate-data: ${toBase64(cert)}
    client-key-data: ${toBase64(key)}
`;

/** Nothing unless the file is, byte for byte, one that `toKubeconfig` wrote. */
export function readOwnKubeconfig(file: string): Access | undefined {
  // A pipe can be read only once, so it is left whole for the library.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined;
  const text = readFileSync(file, 'utf8');
  const field = (name: string) => new RegExp(`^ {4}${name}: (.*)$`, 'm').exec(text)?.[1] ?? '';
  const pem = (name: string) => Buffer.from(field(`${name}-data`), 'base64').toString();
  const access = {
    url: field('server'),
    ca: pem('certificate-authority'),
    cert: pem('client-certificate'),
    key: pem('client-key'),
  };
  return /^https:\/\/\S+$/.test(access.url) && toKubeconfig(access) === text ? access : undefined;
}
