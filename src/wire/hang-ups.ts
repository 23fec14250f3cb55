import type { IncomingHttpHeaders } from 'node:http';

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
 * HTTP/2's reset is read in the same turn of the event loop. HTTP/1.1 can only close its connection: the next turn
 * reads that, and the one after it knows.
 */
export const afterPendingHangUps = (headers: IncomingHttpHeaders): Promise<void> =>
  ':method' in headers ? nextTurn() : nextTurn().then(nextTurn).then(nextTurn);
