import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { watchAsJson } from './rest.ts';
import type { SdkService } from './service.ts';

// A client has nothing to say here.
const handshakes = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: 64 * 1024 });

/** Sends each version of the server as one text frame. */
export function serveWatchSocket(service: SdkService, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  // Unreal's plugin adds a key and a version of its own after those of its WebSocket library, and names no protocol.
  const { headers, headersDistinct } = request;
  for (const name of ['sec-websocket-key', 'sec-websocket-version']) headers[name] = headersDistinct[name]?.[0];
  headers['sec-websocket-protocol'] ||= undefined;
  handshakes.handleUpgrade(request, socket, head, (client) => {
    client.on('error', () => client.terminate());
    client.once(
      'close',
      watchAsJson(service, (json, onSent) => client.send(json, onSent)),
    );
  });
}
