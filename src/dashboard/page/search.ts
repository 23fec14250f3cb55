import { type Phase, toRef } from '../protocol.ts';
import type { Place } from './place.ts';
import type { Server } from './state.ts';

export const wordsOf = (text = ''): string[] => text.toLowerCase().split(/\s+/).filter(Boolean);

/** Whether it is there as a whole term, a label's value, an address or a port. */
function holdsWhole(text: string, word: string): boolean {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    const next = text[at + word.length];
    if ((next === ' ' || next === ':') && ' =:'.includes(text.charAt(at - 1))) return true;
  }
  return false;
}

/** The servers that hold every word, and how many of those are in each phase. Exact matches come first. */
export function search(servers: readonly Server[], { q, namespace, fleet, node, state }: Place) {
  const words = wordsOf(q);
  const owner = fleet ? toRef(fleet) : undefined;
  const isInPlace = (server: Server) =>
    (!namespace || server.namespace === namespace) &&
    (!node || server.node === node) &&
    (!owner || (server.fleet === owner.name && server.namespace === owner.namespace));

  const counts: Partial<Record<Phase, number>> = {};
  const exact: Server[] = [];
  const partial: Server[] = [];
  let total = 0;
  for (const server of servers) {
    const { searchText } = server;
    if (!isInPlace(server) || !words.every((word) => searchText.includes(word))) continue;
    total++;
    counts[server.phase] = (counts[server.phase] ?? 0) + 1;
    if (state && server.phase !== state) continue;
    (words.every((word) => holdsWhole(searchText, word)) ? exact : partial).push(server);
  }
  return { shown: exact.concat(partial), counts, total };
}
