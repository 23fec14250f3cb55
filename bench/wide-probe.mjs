// Allocates while a step runs. It has a thread of its own, or the step's client would add its stalls to Regatta's.
import { once } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { whileAsking } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';

const matchLabels = { 'agones.dev/fleet': 'probe' };
/** Takes the same server again and again. Each time is a durable write, and the Fleet never runs out. */
const PROBE = JSON.stringify({ gameServerSelectors: [{ matchLabels, gameServerState: 'ALLOCATED' }, { matchLabels }] });

function step() {
  parentPort.postMessage('asking');
  return once(parentPort, 'message');
}

for (;;) {
  await once(parentPort, 'message');
  parentPort.postMessage(await whileAsking(workerData, PROTOCOLS.rest, () => PROBE, step));
}
