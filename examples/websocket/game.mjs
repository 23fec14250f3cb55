// A game server for browsers. It speaks plain WebSocket on loopback, and leaves TLS to the proxy.
import { once } from 'node:events';
import AgonesSDK from '@google-cloud/agones-sdk';
import { WebSocketServer } from 'ws';

const sdk = new AgonesSDK();
await sdk.connect();
const { name } = (await sdk.getGameServer()).objectMeta;
sdk.health();
setInterval(() => sdk.health(), 2000);

const server = new WebSocketServer({ host: '127.0.0.1', port: Number(process.argv[2]), maxPayload: 1024 });
server.on('connection', (player) => {
  player.on('error', () => player.terminate());
  player.on('message', (text) => player.send(`${name} heard: ${text}`));
});
await once(server, 'listening');
await sdk.ready();
