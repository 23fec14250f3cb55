// A game that reports its players and its result. A player sends "JOIN name", and the first to send "WIN name" wins.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import AgonesSDK from '@google-cloud/agones-sdk';

const sdk = new AgonesSDK();
await sdk.connect();
sdk.health();
setInterval(() => sdk.health(), 2000);

async function play(move, name) {
  if (move === 'JOIN') await sdk.beta.appendListValue('players', name);
  if (move !== 'WIN') return;
  await sdk.setAnnotation('winner', name);
  await sdk.shutdown();
}

const socket = createSocket('udp4', (packet) => play(...String(packet).split(' ')).catch(console.error));
await once(socket.bind(Number(process.argv[2])), 'listening');
await sdk.ready();
