// A whole game server on the stock Agones SDK. It echoes each UDP packet, and ends its match when a player says EXIT.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import AgonesSDK from '@google-cloud/agones-sdk';

const sdk = new AgonesSDK();
await sdk.connect();
const { name } = (await sdk.getGameServer()).objectMeta;

// A server whose pings stop becomes Unhealthy, and its Fleet replaces it.
sdk.health();
setInterval(() => sdk.health(), 2000);

const socket = createSocket('udp4', (packet, player) => {
  const text = packet.toString().trim().slice(0, 200);
  console.log(`${player.address}:${player.port} said ${JSON.stringify(text)}`);
  socket.send(`${name} heard: ${text}\n`, player.port, player.address, () => {
    // The match is over. Regatta ends this process, and the Fleet starts a fresh one.
    if (text === 'EXIT') sdk.shutdown();
  });
});
await once(socket.bind(Number(process.argv[2])), 'listening');

// Only now can a matchmaker allocate this server.
await sdk.ready();
console.log(`${name} is ready on UDP port ${socket.address().port}`);
