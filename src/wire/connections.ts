import type { Server, Socket } from 'node:net';

/** The same for a TCP socket and for the TLS socket over it. */
const idOf = ({ localAddress, remoteAddress, remotePort }: Socket) => `${localAddress} ${remoteAddress} ${remotePort}`;

/**
 * A server's connections, up to a limit. At the limit a new one takes the place of the oldest that has not yet shown
 * who it is: so those that connect and say nothing cannot keep the others out.
 */
export class Connections {
  readonly #all = new Set<Socket>();
  readonly #strangers = new Map<string, Socket>();

  constructor(server: Server, limit: number) {
    server.prependListener('connection', (socket) => {
      const id = idOf(socket);
      this.#all.add(socket);
      this.#strangers.set(id, socket);
      socket.on('error', () => {}).once('close', () => this.#forget(id, socket));
    });
    // Apart, so that the server's own listener never meets a socket that is already closed.
    server.on('connection', () => {
      if (this.#all.size <= limit) return;
      const [oldest] = this.#strangers;
      if (oldest) this.#forget(oldest[0], oldest[1].destroy());
    });
  }

  /** From now on it keeps its place. */
  recognise(socket: Socket): void {
    if (this.#strangers.size > 0) this.#strangers.delete(idOf(socket));
  }

  cutAll(): void {
    for (const socket of this.#all) socket.destroy();
  }

  #forget(id: string, socket: Socket): void {
    this.#all.delete(socket);
    if (this.#strangers.get(id) === socket) this.#strangers.delete(id);
  }
}
