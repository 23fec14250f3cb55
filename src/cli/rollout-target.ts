import { ignoring } from '../domain/errors.ts';
import { FLEETS, GAME_SERVERS } from '../domain/kinds.ts';
import type { Kind } from '../domain/objects/kind.ts';
import type { Connection } from '../manage/connection.ts';
import { parseName, parseTargets } from '../manage/targets.ts';

/** A Fleet or a GameServer. A bare name means the Fleet, unless only a GameServer has it. */
export async function findRolloutTarget(
  { store, namespace }: Connection,
  words: readonly string[],
): Promise<{ kind: Kind; name: string }> {
  const name = parseName(words, FLEETS, GAME_SERVERS);
  if (words.join() !== name) return { kind: parseTargets(words)[0]?.kind ?? FLEETS, name };
  const find = (kind: Kind) => store.get(kind, { namespace, name }).catch(ignoring('NotFound', 'Forbidden'));
  const isServer = !(await find(FLEETS)) && (await find(GAME_SERVERS));
  return { kind: isServer ? GAME_SERVERS : FLEETS, name };
}
