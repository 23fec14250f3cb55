// The transport between doors and controllers: mutual TLS under a CA that signs nothing else.
import { once } from 'node:events';
import type { Server } from 'node:net';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { watchTls } from '../../adapters/pki/watch.ts';
import type { Log } from '../../ports/log.ts';
import { UNTIL_EXIT } from './role.ts';

/** The name in the controllers' certificate. Doors dial Pod addresses, which no certificate could list. */
const CONTROLLER_NAME = 'controller';

function watchCredentials(log: Log, folder = '/link') {
  const files = { certFile: `${folder}/tls.crt`, keyFile: `${folder}/tls.key`, clientCaPath: `${folder}/ca.crt` };
  const source = watchTls({ ...files, log, signal: UNTIL_EXIT });
  const current = () => {
    const { cert, key, clientCas = [] } = source.current();
    return { cert, key, ca: [...clientCas] };
  };
  return { source, current };
}

export async function listenForDoors(
  port: number,
  log: Log,
  accept: (door: TLSSocket) => void,
  folder?: string,
): Promise<Server> {
  const { source, current } = watchCredentials(log, folder);
  const options = { requestCert: true, handshakeTimeout: 10_000, noDelay: true };
  const server = createServer({ ...options, ...current() }, accept);
  source.onChange(() => server.setSecureContext(current()));
  server.on('tlsClientError', (_error, socket) => socket.destroy());
  await once(server.listen(port), 'listening');
  return server;
}

/** Dials an address written as `host port`. */
export function controllerDialler(log: Log): (address: string) => TLSSocket {
  const { current } = watchCredentials(log);
  return (address) => {
    const [host, port] = address.split(' ');
    return connect({ host, port: Number(port), servername: CONTROLLER_NAME, ...current() }).setNoDelay();
  };
}
