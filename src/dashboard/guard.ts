// The dashboard acts with its user's credentials, so other users of the machine and other sites must be kept out.
import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { RegattaError } from '../domain/errors.ts';

export const SAFETY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** A site can point its own name at 127.0.0.1, but its requests then carry that name. A tunnel may change the port. */
export function checkSite({ headers: { host = '', origin } }: IncomingMessage): void {
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) {
    throw new RegattaError('Forbidden', 'the dashboard answers only as 127.0.0.1 or localhost');
  }
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new RegattaError('Forbidden', 'the dashboard answers only its own page');
  }
}

const digestOf = (text: string) => hash('sha256', text, 'buffer');

/** Not a cookie, which a browser would also hand to every other port of this machine. */
export function checkToken(authorization: string | undefined, token: string): void {
  if (!timingSafeEqual(digestOf(authorization ?? ''), digestOf(`Bearer ${token}`))) {
    throw new RegattaError('Unauthorized', 'this needs the token in the link that "regatta dashboard" gives');
  }
}
