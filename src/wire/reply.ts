import type { ServerResponse } from 'node:http';

export const JSON_TYPE = 'application/json';

export function send(response: ServerResponse, code: number, body: string | Uint8Array, type = JSON_TYPE): void {
  response.writeHead(code, { 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body);
}
