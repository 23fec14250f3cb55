import { RegattaError } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import { keyOf, type ObjectRef, versionOf } from '../domain/objects/meta.ts';
import { LONGEST_OUTAGE_PAUSE_MS, QUIET_WATCH_MS } from '../domain/sdk/timing.ts';
import type { Query } from '../ports/store.ts';
import { Cache, type CacheSetup } from '../reconcile/cache.ts';

/** Where a sidecar's one GameServer is kept. */
export interface ServerSource {
  /** The newest version that is known. */
  readonly current: GameServer;
  /** Called with each later version, in order, and with nothing once the server is gone. */
  onChange(listener: (server: GameServer | undefined) => void): void;
  /** Applies a merge patch, and tells the listeners before it resolves. Rejects as a Store does. */
  patch(body: object): Promise<void>;
  /** Catches up without waiting for the watch. */
  refresh(): Promise<void>;
  /** If the store has been away, tries again to follow it. */
  hurry?(): void;
}

export const queryFor = ({ namespace, name }: ObjectRef): Query => ({
  namespace,
  fields: [{ field: 'metadata.name', operator: '=', value: name }],
});

const TIMING = { replaceAfterQuietMs: QUIET_WATCH_MS, longestOutagePauseMs: LONGEST_OUTAGE_PAUSE_MS };

const hasPorts = ({ spec, status }: GameServer) => Boolean(status.ports?.length) || !spec.ports?.length;

/** Resolves once the server exists and its ports are known. It needs only list, watch and patch. */
export async function openStoredServer(
  ref: ObjectRef,
  setup: CacheSetup<GameServer> & { readonly signal: AbortSignal },
): Promise<ServerSource> {
  const { store, log, signal } = setup;
  const query = queryFor(ref);
  const cache = new Cache(GAME_SERVERS, { ...setup, ...TIMING }, query);
  const found = new Promise<GameServer>((resolve) => {
    cache.onChange((_before, after) => after && hasPorts(after) && resolve(after));
  });
  const stopped = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  await cache.start(signal);
  if (!cache.get(ref)) log.warn({ server: keyOf(ref) }, 'The GameServer does not exist; waiting for it');
  const first = signal.aborted ? undefined : await Promise.race([found, stopped]);
  if (!first) throw new RegattaError('Cancelled', `stopped while waiting for GameServer ${keyOf(ref)}`);

  let current = first;
  let isGone = false;
  const listeners: ((server: GameServer | undefined) => void)[] = [];
  // The watch and the replies to writes arrive in any order.
  const learn = (server: GameServer | undefined, wasRewound = false) => {
    if (isGone) return;
    // Another server of the same name belongs to another game.
    if (server?.metadata.uid !== first.metadata.uid) isGone = true;
    else if (wasRewound || versionOf(server) > versionOf(current)) current = server;
    else return;
    for (const listener of listeners) listener(isGone ? undefined : current);
  };
  // The cache goes back only when the store was restored from a backup.
  cache.onChange((before, after) => learn(after, before && after && versionOf(after) < versionOf(before)));
  learn(cache.get(ref));

  return {
    get current() {
      return current;
    },
    onChange: (listener) => void listeners.push(listener),
    async patch(body) {
      learn(await store.patch(GAME_SERVERS, ref, { type: 'merge', body }));
      cache.hurry();
    },
    hurry: () => cache.hurry(),
    refresh: async () => learn((await store.list(GAME_SERVERS, query)).items[0]),
  };
}
