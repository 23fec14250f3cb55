// The SDKs' conformance clients make every call; this says which arrived, under the names that their scripts use.
import { RegattaError } from '../../domain/errors.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import { type CounterUpdate, playersOf } from '../../domain/sdk/tally-calls.ts';
import { toUnixSeconds } from '../messages.ts';
import type { ServerSource } from '../source.ts';

interface Request {
  readonly value?: string;
  readonly playerID?: string;
  readonly counterUpdateRequest?: CounterUpdate;
}

/** A method, and what must hold after a call to it for the call to count. */
type Rule = readonly [method: string, holds?: (request: Request, server: GameServer) => boolean];

const playersAre = (server: GameServer, ids: string | undefined) => playersOf(server).ids.join() === ids;

const RULES: Readonly<Record<string, Rule>> = {
  ready: ['Ready'],
  allocate: ['Allocate'],
  shutdown: ['Shutdown'],
  reserve: ['Reserve'],
  health: ['Health'],
  gameserver: ['GetGameServer'],
  watch: ['WatchGameServer'],
  setlabel: ['SetLabel', ({ value }, { metadata }) => value === `${toUnixSeconds(metadata.creationTimestamp)}`],
  setannotation: ['SetAnnotation', ({ value }, { metadata }) => value === metadata.uid],
  getcounter: ['GetCounter'],
  setcapacitycounter: ['UpdateCounter', (request) => request.counterUpdateRequest?.capacity !== undefined],
  setcountcounter: ['UpdateCounter', (request) => request.counterUpdateRequest?.count !== undefined],
  updatecounter: ['UpdateCounter', (request) => Boolean(request.counterUpdateRequest?.countDiff)],
  getlist: ['GetList'],
  updatelist: ['UpdateList'],
  addlistvalue: ['AddListValue'],
  removelistvalue: ['RemoveListValue'],
  setplayercapacity: ['SetPlayerCapacity'],
  getplayercapacity: ['GetPlayerCapacity'],
  getplayercount: ['GetPlayerCount'],
  getconnectedplayers: ['GetConnectedPlayers'],
  playerconnect: ['PlayerConnect', (_, server) => playersAre(server, '1234')],
  playerdisconnect: ['PlayerDisconnect', (_, server) => playersAre(server, '')],
  isplayerconnected: ['IsPlayerConnected', ({ playerID }, server) => playersAre(server, playerID)],
};

export class Conformance {
  readonly #expected: ReadonlySet<string>;
  readonly #seen = new Set<string>();

  constructor(expected: readonly string[], source: ServerSource) {
    const unknown = expected.find((name) => !Object.hasOwn(RULES, name));
    if (unknown !== undefined) {
      throw new RegattaError('BadRequest', `--test: unknown call "${unknown}"; use ${Object.keys(RULES).join(', ')}`);
    }
    this.#expected = new Set(expected);
    let state = source.current.status.state;
    source.onChange(({ status } = source.current) => {
      // A reservation that runs out counts as Ready().
      if (state === 'Reserved' && status.state === 'Ready') this.#seen.add('ready');
      state = status.state;
    });
  }

  record(method: string, request: Request, server: GameServer): void {
    for (const [name, [wanted, holds]] of Object.entries(RULES)) {
      if (method === wanted && (holds?.(request, server) ?? true)) this.#seen.add(name);
    }
  }

  /** The test has passed if both are empty. */
  result(): { missing: string[]; unexpected: string[] } {
    return {
      missing: [...this.#expected].filter((name) => !this.#seen.has(name)),
      unexpected: [...this.#seen].filter((name) => !this.#expected.has(name)),
    };
  }
}
