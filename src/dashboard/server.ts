import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { messageOf, RegattaError } from '../domain/errors.ts';
import { Failure } from '../terminal/failure.ts';
import { warn } from '../terminal/output.ts';
import { parseJson, readBody } from '../wire/body.ts';
import { toStatus } from '../wire/status.ts';
import { ACTIONS } from './actions.ts';
import type { Sources } from './feeds.ts';
import { checkSite, checkToken, SAFETY_HEADERS } from './guard.ts';
import { serveStream } from './stream.ts';

const MAX_BODY_BYTES = 4096;

/** These hold nothing of the installation, so they need no token. */
const PAGE_FILES = [
  ['/', 'dashboard-index.html', 'text/html'],
  ['/main.js', 'dashboard-main.js', 'text/javascript'],
  ['/all.css', 'dashboard-all.css', 'text/css'],
  ['/icon.svg', 'dashboard-icon.svg', 'image/svg+xml'],
] as const;

interface Setup {
  readonly sources: Sources;
  readonly token: string;
  readonly port: number;
  distFile(name: string): string;
}

const begin = (response: ServerResponse, code: number, type = 'application/json') =>
  response.writeHead(code, { ...SAFETY_HEADERS, 'content-type': `${type}; charset=utf-8` });

async function serveAction({ connection }: Sources, request: IncomingMessage, response: ServerResponse) {
  const [, name = ''] = /^\/api\/([a-z-]+)$/.exec(request.url ?? '') ?? [];
  const act = request.method === 'POST' && ACTIONS.get(name);
  if (!act) throw new RegattaError('NotFound', 'there is no such page');
  const reply = await act(connection, parseJson(await readBody(request, MAX_BODY_BYTES)));
  begin(response, 200).end(JSON.stringify(reply));
}

export async function startDashboardServer({ sources, token, port, distFile }: Setup) {
  const files = new Map<string | undefined, { type: string; content: Buffer }>();
  for (const [path, name, type] of PAGE_FILES) files.set(path, { type, content: await readFile(distFile(name)) });

  const server = createServer(async (request, response) => {
    try {
      checkSite(request);
      const file = request.method === 'GET' && files.get(request.url?.split('?')[0]);
      if (file) return void begin(response, 200, file.type).end(file.content);
      checkToken(request.headers.authorization, token);
      await serveAction(sources, request, response);
    } catch (error) {
      if (!(error instanceof RegattaError || error instanceof Failure)) warn(`a request failed: ${messageOf(error)}`);
      const status = toStatus(error instanceof Failure ? new RegattaError('Conflict', error.message) : error);
      begin(response, status.code).end(JSON.stringify(status));
    }
  });
  // A browser allows a server only six HTTP connections, which streams would use up, and then actions would wait.
  const streams = new WebSocketServer({ noServer: true, path: '/api/stream', maxPayload: MAX_BODY_BYTES });
  server.on('upgrade', (request, socket, head) => {
    try {
      checkSite(request);
      streams.handleUpgrade(request, socket, head, (stream) => serveStream(stream, sources, token));
    } catch {
      socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n');
    }
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close() {
      for (const stream of streams.clients) stream.terminate();
      server.close().closeAllConnections();
    },
  };
}
