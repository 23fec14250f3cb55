// The ceiling: a process that answers each request with a made-up name, and does no other work. Its parent sends it
// the client's certificate, if there is one, which serves as its own.
import { once } from 'node:events';
import { createSecureServer, createServer } from 'node:http2';
import { frame } from './protocols.mjs';

const [{ cert, key }] = await once(process, 'message');
const server = cert ? createSecureServer({ cert, key, requestCert: true, rejectUnauthorized: false }) : createServer();
let count = 0;

function answer(stream, isGrpc) {
  const name = `server-${count++}`;
  if (isGrpc) {
    stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
    // Field 2, gameServerName.
    stream.end(frame(Buffer.from(`\x12${String.fromCharCode(name.length)}${name}`)));
  } else {
    stream.respond({ ':status': 200, 'content-type': 'application/json' });
    stream.end(`{"gameServerName":"${name}"}`);
  }
}

server.on('stream', (stream, headers) =>
  stream.resume().on('end', () => answer(stream, headers['content-type'] === 'application/grpc')),
);
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
