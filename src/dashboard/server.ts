import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { codeOf, messageOf, RegattaError } from '../domain/errors.ts';
import { warn } from '../terminal/output.ts';
import { parseJson, readBody } from '../wire/body.ts';
import { callerOf } from '../wire/caller.ts';
import { toStatus } from '../wire/status.ts';
import { ACTIONS } from './actions.ts';
import { overviewFeed, type Sources, serverFeed } from './feeds.ts';
import { toLines } from './frames.ts';
import { checkSite, checkToken, SAFETY_HEADERS } from './guard.ts';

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

async function serveApi(sources: Sources, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, resource = '', name] = /^\/api\/([a-z-]+)(?:\/([a-z0-9][a-z0-9.-]*))?$/.exec(request.url ?? '') ?? [];
  const act = request.method === 'POST' && !name && ACTIONS.get(resource);
  if (act) {
    const reply = await act(sources.connection, parseJson(await readBody(request, MAX_BODY_BYTES)));
    return void begin(response, 200).end(JSON.stringify(reply));
  }
  if (request.method !== 'GET' || resource !== (name ? 'servers' : 'overview')) {
    throw new RegattaError('NotFound', 'there is no such page');
  }
  const { signal } = callerOf(response);
  const feed = name ? serverFeed(sources, name, signal) : overviewFeed(sources, signal);
  await pipeline(toLines(feed, signal), begin(response, 200, 'application/x-ndjson'));
}

export async function startDashboardServer({ sources, token, port, distFile }: Setup) {
  const files = new Map<string | undefined, { type: string; content: Buffer }>();
  for (const [path, name, type] of PAGE_FILES) files.set(path, { type, content: await readFile(distFile(name)) });

  const server = createServer(async (request, response) => {
    try {
      checkSite(request);
      const file = request.method === 'GET' && files.get(request.url);
      if (file) return void begin(response, 200, file.type).end(file.content);
      checkToken(request, token);
      await serveApi(sources, request, response);
    } catch (error) {
      const hasLeft = codeOf(error) === 'ERR_STREAM_PREMATURE_CLOSE';
      if (!hasLeft && !(error instanceof RegattaError)) warn(`a request failed: ${messageOf(error)}`);
      if (response.headersSent) return;
      const status = toStatus(error);
      begin(response, status.code).end(JSON.stringify(status));
    }
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
