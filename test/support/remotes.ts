// Stand-ins for the network and for other allocators, on loopback. Each lasts until its test ends.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { AllocationService } from '../../src/gen/proto/allocation/allocation_pb.ts';
import { aCertificate } from './certificates.ts';

/** A TCP proxy to whatever port `target` gives at the time. Its fields may be changed as it runs. */
export async function startProxy(target: () => number, host = '127.0.0.1') {
  const sockets = new Set();
  const proxy = {
    port: 0,
    endpoint: '',
    connections: 0,
    /** `silent` accepts connections and says nothing; `closed` hangs up on them; `mute` passes only requests. */
    mode: 'open',
    /** Asked about each piece of a reply; true cuts the connection instead. */
    cuts: () => false,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  const track = (socket) => {
    sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const server = createServer({ noDelay: true }, (caller) => {
    proxy.connections++;
    track(caller);
    if (proxy.mode === 'closed') caller.destroy();
    if (proxy.mode === 'closed' || proxy.mode === 'silent') return;
    const callee = track(connect({ port: target(), host, noDelay: true }));
    caller.on('close', () => callee.destroy()).pipe(callee);
    callee.on('close', () => caller.destroy());
    callee.on('data', (chunk) => (proxy.cuts() ? caller.destroy() : proxy.mode === 'mute' || caller.write(chunk)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    proxy.cut();
  });
  proxy.port = server.address().port;
  proxy.endpoint = `127.0.0.1:${proxy.port}`;
  return proxy;
}

/** A gRPC allocator that knows nothing of keys. `answer` gives a response, throws `{code, details}`, or never ends. */
export async function startMockAllocator(answer) {
  const { cert, key } = await aCertificate({ name: 'localhost' });
  const { input, output } = AllocationService.method.allocate;
  const mock = { answer, calls: [], endpoint: '', tls: { cert, key, ca: cert } };
  const server = new Server();
  const handle = async (call, reply) => {
    if (call.request.gameServerSelectors[0].matchLabels['regatta.dev/probe'] === undefined) mock.calls.push(call);
    try {
      reply(null, await mock.answer(call.request));
    } catch (error) {
      reply(error);
    }
  };
  const serialize = (init) => Buffer.from(toBinary(output, create(output, init)));
  server.register(
    '/allocation.AllocationService/Allocate',
    handle,
    serialize,
    (bytes) => fromBinary(input, bytes),
    'unary',
  );
  const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const credentials = ServerCredentials.createSsl(Buffer.from(cert), [pair], true);
  const port = await new Promise((resolve, reject) =>
    server.bindAsync('127.0.0.1:0', credentials, (error, bound) => (error ? reject(error) : resolve(bound))),
  );
  onTestFinished(() => server.forceShutdown());
  mock.endpoint = `localhost:${port}`;
  return mock;
}
