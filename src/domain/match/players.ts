// Where a game reports its players.
import type { GameServer } from '../gameserver/schema.ts';
import { entryOf } from '../helpers/maps.ts';
import type { StringMap } from '../objects/meta.ts';
import { OBSERVED_PLAYERS_COUNTER, PLAYERS_ANNOTATION, QUERY_ANNOTATION } from '../objects/well-known.ts';

export type PlayerSource =
  { readonly is: 'counter' | 'list' | 'query'; readonly name: string } | { readonly is: 'player-tracking' };

/** Reads `counter:NAME`, `list:NAME` or `player-tracking`. */
export function parsePlayerSource(text: string): PlayerSource | undefined {
  if (text === 'player-tracking') return { is: text };
  const [, is, name] = /^(counter|list):(.+)$/.exec(text) ?? [];
  return name && (is === 'counter' || is === 'list') ? { is, name } : undefined;
}

export function playerSourceOf(annotations: StringMap | undefined): PlayerSource | undefined {
  if (entryOf(annotations, QUERY_ANNOTATION)) return { is: 'query', name: OBSERVED_PLAYERS_COUNTER };
  return parsePlayerSource(entryOf(annotations, PLAYERS_ANNOTATION) ?? '');
}

export const NEEDS_PLAYERS = `it needs ${PLAYERS_ANNOTATION} or ${QUERY_ANNOTATION}, which say where the game reports its players`;

/** Nothing if that is not known. */
export function playerCountOf({ metadata, status }: GameServer): number | undefined {
  const source = playerSourceOf(metadata.annotations);
  if (!source) return undefined;
  if (source.is === 'player-tracking') return Math.max(status.players?.count ?? 0, status.players?.ids?.length ?? 0);
  if (source.is === 'list') return entryOf(status.lists, source.name)?.values.length;
  return entryOf(status.counters, source.name)?.count;
}
