import { GameDig, protocols } from 'gamedig';
import type { QueryTarget } from '../../ports/game-checks.ts';
import type { QueryReport } from './querier.ts';

const PATIENCE = { socketTimeout: 1000, attemptTimeout: 2500, maxRetries: 2 };
const MOST_PLAYERS = 1_000_000;

// Every protocol makes its HTTP requests through this method. A reply must not send them elsewhere, or expand.
const core = Object.getPrototypeOf(protocols.quake2.prototype);
const { request } = core;
core.request = async function (this: { options: QueryTarget }, params: { url: string }) {
  if (new URL(params.url).hostname !== this.options.address) throw new Error('it would leave this machine');
  return request.call(this, { ...params, followRedirect: false, decompress: false });
};

/** Protocols pass on whatever the game wrote, which may be text. */
const toCount = (value: unknown): number => Math.min(Math.max(Math.trunc(Number(value)) || 0, 0), MOST_PLAYERS);

export async function queryGame({ protocol, address, port }: QueryTarget): Promise<QueryReport> {
  try {
    const target = { type: protocol, host: address, address, port, givenPortOnly: true, portCache: false };
    const { numplayers, maxplayers, players, bots } = await GameDig.query({ ...target, ...PATIENCE });
    // Some games give only a number, and some only a list. Too many is the safer mistake: it ends no match.
    const count = Math.max(toCount(numplayers), toCount(players.length + bots.length));
    return { count, capacity: Math.max(toCount(maxplayers), count) };
  } catch (error) {
    // gamedig keeps the cause of each attempt only in the stack.
    const cause = /^Attempt #.*\n(?:\w*Error: )?(.{1,200})/m.exec((error as Error).stack ?? '')?.[1];
    return { failure: cause ?? 'no answer' };
  }
}
