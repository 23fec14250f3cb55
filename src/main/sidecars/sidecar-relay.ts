// Loaded into the sidecar of a game in containers. It connects Regatta to ports inside the Pod, for probes and hooks:
// the SDK listens only on the Pod's loopback, and under a rootless engine the machine has no route to the Pod at all.
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { RELAY_FOLDER, RELAY_SOCKET } from '../../domain/container/sidecar.ts';

const path = `${RELAY_FOLDER}/${RELAY_SOCKET}`;
rmSync(path, { force: true });

createServer()
  .on('connect', ({ headers }, caller) => {
    const target = connect(Number(headers['target-port']), String(headers['target-host']));
    const refuse = (error: NodeJS.ErrnoException) => caller.end(`HTTP/1.1 502 ${error.code}\r\n\r\n`);
    caller.on('error', () => {}).on('close', () => target.destroy());
    target.once('error', refuse).once('connect', () => {
      target.off('error', refuse).on('error', () => caller.destroy());
      caller.write('HTTP/1.1 200 OK\r\n\r\n');
      caller.pipe(target).pipe(caller);
    });
  })
  .listen({ path, writableAll: true });
