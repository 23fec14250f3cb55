import { parentPort, workerData } from 'node:worker_threads';
import { serveDatabase } from '../../adapters/embedded/worker-protocol.ts';

if (parentPort) serveDatabase(workerData, parentPort);
