import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { RegattaError } from '../domain/errors.ts';
import type { KubeObject } from '../domain/objects/meta.ts';
import type { Clock } from '../ports/clock.ts';
import { keyIdOf, REVOKED } from '../wire/tls.ts';

/** The organisations (O=) of client certificates. */
export const ADMINS = 'regatta:admins';
export const ALLOCATORS = 'regatta:allocators';

export type TokenSecret = Uint8Array | string;

export interface Sidecar {
  readonly is: 'sidecar';
  readonly name: string;
  readonly server: { readonly namespace: string; readonly name: string; readonly uid: string };
}

/** A stranger holds a certificate of our CA that is in neither group. */
export type User = Sidecar | { readonly is: 'admin' | 'allocator' | 'stranger'; readonly name: string };

const tokenFor = (secret: TokenSecret, claim: string) =>
  `${claim}.${createHmac('sha256', secret).update(claim).digest('base64url')}`;

/** It carries no date, as a match has no longest length. Naming the uid makes it worthless once the server is gone. */
export const issueSidecarToken = (secret: TokenSecret, { metadata: { namespace, name, uid } }: KubeObject): string =>
  tokenFor(secret, Buffer.from(`${namespace}/${name}/${uid}`).toString('base64url'));

function sidecarOf(secret: TokenSecret, token: string): Sidecar {
  const [claim = ''] = token.split('.', 1);
  const [given, expected] = [Buffer.from(token), Buffer.from(tokenFor(secret, claim))];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    throw new RegattaError('Unauthorized', 'the bearer token was not issued by this Regatta');
  }
  const [namespace = '', name = '', uid = ''] = Buffer.from(claim, 'base64url').toString().split('/');
  return { is: 'sidecar', name: `sidecar:${namespace}/${name}`, server: { namespace, name, uid } };
}

interface Holder {
  readonly user: User;
  readonly keyId: string;
  readonly expiresAtMs: number;
}

function holderOf(socket: TLSSocket): Holder {
  const { subject, valid_to, raw } = socket.getPeerCertificate();
  const remedy = 'use the kubeconfig in the data folder';
  if (!valid_to) throw new RegattaError('Unauthorized', `no client certificate or token was given; ${remedy}`);
  if (!socket.authorized) {
    throw new RegattaError(
      'Unauthorized',
      `the client certificate is refused (${socket.authorizationError}); ${remedy}`,
    );
  }
  const groups = [subject?.O].flat();
  const is = groups.includes(ADMINS) ? 'admin' : groups.includes(ALLOCATORS) ? 'allocator' : 'stranger';
  return { user: { is, name: String(subject?.CN ?? '') }, keyId: keyIdOf(raw), expiresAtMs: Date.parse(valid_to) };
}

/** Gives a function that says who sent a request, or throws `Unauthorized`. */
export function createAuthenticator(
  secret: TokenSecret,
  clock: Clock,
  isAdmitted: (keyId: string) => boolean,
): (request: IncomingMessage) => User {
  // Reading a certificate costs more than serving most requests.
  const holders = new WeakMap<TLSSocket, Holder>();
  return (request) => {
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (token) return sidecarOf(secret, token);
    const socket = request.socket as TLSSocket;
    const holder = holders.get(socket) ?? holderOf(socket);
    holders.set(socket, holder);
    // A connection can outlive the certificate that opened it.
    if (clock.nowMs() > holder.expiresAtMs)
      throw new RegattaError('Unauthorized', 'the client certificate has expired');
    if (!isAdmitted(holder.keyId)) throw new RegattaError('Unauthorized', `the client certificate ${REVOKED}`);
    return holder.user;
  };
}
