// Sends one UDP packet to a game server and prints the answer.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

const [address, port, text = 'hello'] = process.argv.slice(2);
if (!Number(port)) {
  console.error('Usage: node examples/player.mjs ADDRESS PORT [TEXT]');
  process.exit(2);
}

const socket = createSocket('udp4');
try {
  socket.send(text, Number(port), address);
  const [answer] = await once(socket, 'message', { signal: AbortSignal.timeout(5000) });
  process.stdout.write(answer);
} catch (error) {
  console.error(`No answer from ${address} port ${port}: ${(error.cause ?? error).message}`);
  process.exitCode = 1;
} finally {
  socket.close();
}
