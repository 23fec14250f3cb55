import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Agent, type RequestOptions, request } from 'node:https';
import { createSecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { RegattaError } from '../../domain/errors.ts';

export interface Endpoint {
  readonly url: string;
  /** A Unix socket to connect to, in place of the URL's host and port. */
  readonly socketPath?: string;
  /** PEM. The system's roots are trusted if it is absent. */
  readonly ca?: string | Buffer;
  /** In place of `ca`, where that may change. Asked for each request. */
  readonly currentCa?: () => string;
  readonly cert?: string | Buffer;
  readonly key?: string | Buffer;
  /** The name to expect in the server's certificate, if not the URL's. */
  readonly servername?: string;
  readonly rejectUnauthorized?: boolean;
}

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
  /** The exchange fails when nothing moves for this long. */
  readonly stallMs: number;
  readonly signal: AbortSignal | undefined;
}

/** An exchange that ended with no answer. */
export class NoAnswer extends Error {
  /** False only if no byte of the request can have left this process. */
  readonly wasSent: boolean;
  /** A pooled connection broke, which says nothing about the server: another may work. */
  readonly wasStale: boolean;

  constructor(cause: NodeJS.ErrnoException, wasSent: boolean, wasStale: boolean) {
    // When every address of a host refuses, Node's error has a code and no message.
    super(cause.message || cause.code, { cause });
    this.wasSent = wasSent;
    this.wasStale = wasStale;
  }
}

export class Stalled extends Error {}

/**
 * A write that meets a connection just as the server closes it has an unknown outcome. So we close first: API servers
 * wait 90 s and common load balancers 60 s. Node shortens this for a server that announces less.
 */
const IDLE_MS = 25_000;
/** The kernel accepts connections for a server that is frozen, and Node's own time-out then takes twice its length. */
const HANDSHAKE_MS = 10_000;
/** TCP probes find a peer that has vanished, and keep a quiet watch known to NATs on the way. */
const PROBE_AFTER_MS = 15_000;

/** Keep-alive HTTPS connections to one server. */
export class Connections {
  readonly #agent: Agent;
  readonly #target: RequestOptions;
  readonly #pathPrefix: string;
  readonly #followCa: () => void;

  constructor({ url, socketPath, ca, currentCa, cert, key, servername, rejectUnauthorized = true }: Endpoint) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (parsed?.protocol !== 'https:') {
      throw new RegattaError('BadRequest', `the API server's address must be an https:// URL, not "${url}"`);
    }
    this.#target = { ...urlToHttpOptions(parsed), socketPath };
    this.#pathPrefix = parsed.pathname.replace(/\/$/, '');
    this.#followCa = () => {
      const newest = currentCa?.() ?? ca;
      if (newest === ca) return;
      this.#agent.options.secureContext = createSecureContext({ ca: newest, cert, key });
      ca = newest;
    };
    this.#agent = new Agent({
      keepAlive: true,
      keepAliveMsecs: PROBE_AFTER_MS,
      timeout: IDLE_MS,
      // Given as PEM, these would be parsed for each connection, and joined into the pool's key for each request.
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized,
      ...(servername && { servername }),
    });
  }

  /** Resolves when the answer's headers arrive, or rejects with NoAnswer. A later failure is the answer's error. */
  exchange({ method, path, headers, body, stallMs, signal }: Outgoing): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      this.#followCa();
      let wasSent = false;
      let answer: IncomingMessage | undefined;
      const { hostname, port, socketPath } = this.#target;
      const outgoing = request({
        agent: this.#agent,
        hostname,
        port,
        socketPath,
        method,
        path: this.#pathPrefix + path,
        headers,
        timeout: stallMs,
        signal,
      });
      outgoing.on('socket', (socket) => {
        // The pool can hand out a connection that the server has already ended.
        if (outgoing.reusedSocket) wasSent = socket.writable;
        else {
          const giveUp = () => outgoing.destroy(new Stalled(`it did not answer within ${HANDSHAKE_MS / 1000} s`));
          const deadline = setTimeout(giveUp, HANDSHAKE_MS).unref();
          socket.once('close', () => clearTimeout(deadline));
          socket.once('secureConnect', () => {
            clearTimeout(deadline);
            wasSent = true;
            socket.setNoDelay(true).setKeepAlive(true, PROBE_AFTER_MS);
          });
        }
      });
      outgoing.on('timeout', () => (answer ?? outgoing).destroy(new Stalled('it stopped answering')));
      outgoing.on('error', (error) => {
        const wasStale = outgoing.reusedSocket && !(error instanceof Stalled) && !signal?.aborted;
        reject(new NoAnswer(error, wasSent, wasStale));
      });
      outgoing.on('response', (response) => {
        answer = response;
        resolve(response);
      });
      outgoing.end(body);
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}
