// Unary calls over one kept HTTP/2 connection. The caller learns whether a failed call can have reached the server.
import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from 'node:http2';
import { isIP } from 'node:net';
import { unescape as decodePercent } from 'node:querystring';
import { connect as connectTls, type SecureContextOptions } from 'node:tls';
import { messageOf } from '../../domain/errors.ts';
import { FrameReader, frame } from './framing.ts';
import { Code } from './status.ts';

export type CallResult =
  | {
      readonly is: 'answered';
      readonly code: number;
      readonly message: string;
      readonly body?: Buffer;
      readonly headers: IncomingHttpHeaders;
    }
  /** The server did not begin on it. */
  | { readonly is: 'refused'; readonly why: string }
  | { readonly is: 'timedOut' | 'broken'; readonly why: string };

export interface CallOptions {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

const MAX_REPLY_BYTES = 4 * 1024 * 1024;
/** Sooner than servers and load balancers drop an idle connection. */
const IDLE_MS = 60_000;

/** Resolves once the server has spoken HTTP/2, since under TLS 1.3 it refuses a certificate after the handshake. */
export function openSession(
  endpoint: string,
  tls: SecureContextOptions,
  timeoutMs: number,
): Promise<ClientHttp2Session> {
  return new Promise((resolve, reject) => {
    const url = new URL(`https://${endpoint}`);
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const servername = isIP(host) ? undefined : host;
    const socket = connectTls({ ...tls, host, port: Number(url.port || 443), servername, ALPNProtocols: ['h2'] });
    // A closed session waits for its peer to hang up too, which a silent one never does.
    socket.once('finish', () => socket.destroy());
    const session = connect(url, { createConnection: () => socket });
    const timer = setTimeout(() => socket.destroy(new Error(`no connection within ${timeoutMs} ms`)), timeoutMs);
    session.setTimeout(IDLE_MS, () => session.close());
    const hungUp = new Error('it closed the connection; does it trust our client certificate?');
    session.on('error', (error) =>
      reject(socket.authorized && /^(ECONNRESET|EPIPE)$/.test(error.code) ? hungUp : error),
    );
    session.once('close', () => {
      clearTimeout(timer);
      reject(hungUp);
    });
    session.once('remoteSettings', () => {
      clearTimeout(timer);
      resolve(session);
    });
  });
}

export function callUnary(
  session: ClientHttp2Session,
  path: string,
  request: Uint8Array,
  options: CallOptions,
): Promise<CallResult> {
  const { timeoutMs, signal } = options;
  if (session.closed || session.destroyed) return Promise.resolve({ is: 'refused', why: 'the connection has closed' });
  return new Promise((resolve) => {
    const stream = session.request({
      ':method': 'POST',
      ':path': path,
      'content-type': 'application/grpc',
      te: 'trailers',
      'grpc-timeout': `${Math.ceil(timeoutMs)}m`,
    });
    const headers: IncomingHttpHeaders = {};
    const reader = new FrameReader(MAX_REPLY_BYTES, false);
    let body: Buffer | undefined;
    let why = 'the connection broke before the answer';
    const giveUp = (result: CallResult) => {
      resolve(result);
      stream.close(constants.NGHTTP2_CANCEL);
    };
    const onAbort = () => giveUp({ is: 'broken', why: 'the caller left' });
    const late = `no answer within ${Math.round(timeoutMs)} ms`;
    const timer = setTimeout(() => giveUp({ is: 'timedOut', why: late }), timeoutMs);
    signal.addEventListener('abort', onAbort);
    stream.on('response', (received) => Object.assign(headers, received));
    stream.on('trailers', (received) => Object.assign(headers, received));
    stream.on('data', (chunk: Buffer) => {
      try {
        reader.read(chunk, (message) => {
          body = message;
        });
      } catch (error) {
        giveUp({ is: 'broken', why: `its answer is not gRPC: ${messageOf(error)}` });
      }
    });
    stream.on('error', (error) => {
      why = `${why}: ${messageOf(error)}`;
    });
    stream.on('close', () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
      const code = headers['grpc-status'];
      // The server knows the deadline too, and may be the first to say that it has passed.
      if (code === `${Code.DeadlineExceeded}`) resolve({ is: 'timedOut', why: late });
      else if (code)
        resolve({
          is: 'answered',
          code: Number(code),
          message: decodePercent(`${headers['grpc-message'] ?? ''}`),
          body,
          headers,
        });
      else if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM)
        resolve({ is: 'refused', why: 'it refused the stream' });
      else resolve({ is: 'broken', why: headers[':status'] ? `${why} (HTTP ${headers[':status']})` : why });
    });
    stream.end(frame(request));
  });
}
