import type { IncomingHttpHeaders } from 'node:http';
import { isGrpc } from './grpc/handler.ts';

let turn: Promise<void> | undefined;

function nextTurn(): Promise<void> {
  turn ??= new Promise((resolve) =>
    setImmediate(() => {
      turn = undefined;
      resolve();
    }),
  );
  return turn;
}

/**
 * Resolves once a Caller knows of a hang-up that has already reached this machine. After a stall, one may be waiting
 * right behind each request, and to serve those would take servers that nobody ever hears of.
 *
 * A gRPC client resets its stream, which is read in the same turn of the event loop. Other clients may just close
 * the connection: the next turn reads that, and the one after it knows.
 */
export const afterPendingHangUps = (headers: IncomingHttpHeaders): Promise<void> =>
  isGrpc(headers) ? nextTurn() : nextTurn().then(nextTurn).then(nextTurn);
