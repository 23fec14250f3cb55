import { hasReason } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import type { Store } from '../ports/store.ts';
import { checkNoMatchEnds } from './matches.ts';

/** The delete is guarded by the version that was checked, so a server that was allocated since is spared. */
export async function deleteIdleServer(store: Store, server: GameServer): Promise<void> {
  checkNoMatchEnds([server]);
  const { uid, resourceVersion } = server.metadata;
  try {
    await store.delete(GAME_SERVERS, server.metadata, { uid, resourceVersion });
  } catch (error) {
    if (!hasReason(error, 'Conflict')) throw error;
    const newer = await store.get(GAME_SERVERS, server.metadata);
    if (newer.metadata.uid === uid) await deleteIdleServer(store, newer);
  }
}
