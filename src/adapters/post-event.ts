// Posts events as Standard Webhooks specifies.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Webhook } from 'standardwebhooks';
import { messageOf } from '../domain/errors.ts';
import { VERSION } from '../domain/version.ts';
import type { PostEvent } from '../ports/webhooks.ts';

const TIMEOUT_MS = 15_000;

/** No redirect is followed, and errors name only the origin, as the rest of a URL may hold a secret. */
export const postEvent: PostEvent = async ({ url: text, secret, ca }, { id, body }, stopping) => {
  const url = new URL(text);
  const sentAt = new Date();
  const headers = {
    'content-type': 'application/json',
    'user-agent': `regatta/${VERSION}`,
    'webhook-id': id,
    'webhook-timestamp': Math.floor(sentAt.getTime() / 1000),
    'webhook-signature': new Webhook(secret).sign(id, sentAt, body),
  };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const request = (url.protocol === 'https:' ? https : http).request(url, { method: 'POST', headers, ca, signal });
  // Only the status counts, so what goes wrong after it is of no interest.
  request.on('error', () => {});
  const stop = () => request.destroy(new Error('Regatta is stopping'));
  stopping.addEventListener('abort', stop);
  request.on('close', () => stopping.removeEventListener('abort', stop));
  try {
    const [response] = (await once(request.end(body), 'response')) as [IncomingMessage];
    const { statusCode = 0 } = response.resume();
    if (statusCode < 200 || statusCode > 299) throw new Error(`status ${statusCode}`);
  } catch (error) {
    // A name with several addresses fails once for each.
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    throw new Error(`${url.origin}: ${signal.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : messageOf(cause)}`);
  }
};
