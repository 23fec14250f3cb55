import type { GameServer } from '../domain/gameserver/schema.ts';
import { isHeld } from '../domain/gameserver/state.ts';
import { counted } from '../domain/helpers/counted.ts';
import { isDeleting, keyOf } from '../domain/objects/meta.ts';
import { Failure } from '../terminal/failure.ts';

const MAX_NAMED = 3;

/** Refuses if any of the servers that are about to end is Allocated or Reserved. */
export function checkNoMatchEnds(servers: readonly GameServer[]): void {
  const held = servers.filter((server) => isHeld(server.status.state) && !isDeleting(server));
  if (held.length === 0) return;
  const named = held.slice(0, MAX_NAMED).map(({ metadata, status }) => `${keyOf(metadata)} is ${status.state}`);
  const which = `${named.join(', ')}${held.length > MAX_NAMED ? ', ...' : ''}`;
  const problem = `this would end ${counted(held.length, 'server')} in use (${which})`;
  throw new Failure('matchWouldEnd', `${problem}. Wait for the matches to finish, or pass --force`);
}
