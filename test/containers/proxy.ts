// Stands between Regatta and the engine, so that a test can take the engine away without ending its containers.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { SOCKET } from './make-image.ts';

export class EngineProxy {
  isHung = false;
  isFailing = false;
  /** Changes what the engine says of a container. */
  onInspection = (_inspection) => {};
  readonly #path: string;
  readonly #server = createServer((incoming, response) => {
    if (this.isHung) return;
    if (this.isFailing && incoming.url !== '/_ping') {
      return void response.writeHead(500).end('{"message":"database is locked"}');
    }
    const { method, url: path, headers } = incoming;
    const outgoing = request({ socketPath: SOCKET, agent: false, method, path, headers }, async (answer) => {
      if (answer.statusCode !== 200 || !/\/containers\/[^/]+\/json$/.test(path)) {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        return void answer.on('error', () => response.destroy()).pipe(response);
      }
      const inspection = JSON.parse(await text(answer).catch(() => '{"State":{}}'));
      this.onInspection(inspection);
      response.end(JSON.stringify(inspection));
    });
    response.on('close', () => outgoing.destroy());
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });

  constructor(path: string) {
    this.#path = path;
  }

  get env() {
    return { DOCKER_HOST: `unix://${this.#path}` };
  }

  async open(): Promise<void> {
    this.isHung = false;
    this.isFailing = false;
    this.#server.closeAllConnections();
    if (!this.#server.listening) await once(this.#server.listen(this.#path), 'listening');
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }
}
