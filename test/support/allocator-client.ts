// Clients of the allocator service's REST side. Each resolves with `{status, headers, body}`.
import { once } from 'node:events';
import { request as plainRequest } from 'node:http';
import { connect } from 'node:http2';
import { request as secureRequest } from 'node:https';
import { json } from 'node:stream/consumers';

const PATH = '/gameserverallocation';
const toText = (body) => (typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
const trusting = (tls) => tls && { ca: tls.ca, cert: tls.cert, key: tls.key, servername: 'localhost' };

/** Clear text without `tls`. */
export async function postHttp1(port: number, tls, body, { path = PATH, ...options } = {}) {
  const send = tls ? secureRequest : plainRequest;
  const request = send({ host: '127.0.0.1', port, path, method: 'POST', agent: false, ...trusting(tls), ...options });
  const [response] = await once(request.end(toText(body)), 'response');
  request.on('error', () => {});
  return { status: response.statusCode, headers: response.headers, body: await json(response) };
}

export const connectHttp2 = (port: number, tls) =>
  connect(`${tls ? 'https' : 'http'}://127.0.0.1:${port}`, trusting(tls)).on('error', () => {});

export async function postOn(session, body, { path = PATH, method = 'POST', headers = {}, signal } = {}) {
  const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: false, signal });
  const received = await new Promise((resolve, reject) => {
    stream.on('response', resolve).on('error', reject);
    stream.on('close', () => reject(new Error('closed with no answer'))).end(toText(body));
  });
  return { status: received[':status'], headers: received, body: await json(stream) };
}

export async function postHttp2(port: number, tls, body, options = {}) {
  const session = connectHttp2(port, tls);
  try {
    return await postOn(session, body, options);
  } finally {
    session.destroy();
  }
}
