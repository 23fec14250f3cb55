import { parentPort } from 'node:worker_threads';
import { serveFork } from '../../adapters/processes/fork-thread.ts';

parentPort?.on('message', serveFork).postMessage('ready');
