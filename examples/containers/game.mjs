// A game as studios ship one: it binds a fixed port, reads a settings file, and calls the SDK on localhost:9358.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const greeting = readFileSync('/config/greeting', 'utf8');

/** On Kubernetes a game can start before its sidecar listens. */
const sdk = (path) =>
  fetch(`http://localhost:9358${path}`, { method: 'POST', body: '{}' }).catch(() => sleep(200).then(() => sdk(path)));

const socket = createSocket('udp4', (packet, player) => {
  const text = packet.toString().trim().slice(0, 200);
  console.log(`A player said ${JSON.stringify(text)}`);
  socket.send(`${greeting}, you said: ${text}\n`, player.port, player.address, () => {
    if (text === 'EXIT') sdk('/shutdown');
  });
});
await once(socket.bind(7777), 'listening');

// A container's first process ignores SIGTERM unless it says otherwise, and would be killed only 30 s later.
process.on('SIGTERM', () => process.exit(0));

await sdk('/ready');
setInterval(() => sdk('/health'), 2000);
