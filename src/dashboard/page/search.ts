import { type Phase, toRef } from '../protocol.ts';
import type { Place } from './place.ts';
import type { Server } from './state.ts';

export const wordsOf = (text = ''): string[] => text.toLowerCase().split(/\s+/).filter(Boolean);

/** The servers that hold every word, and how many of those are in each phase. Exact matches come first. */
export function search(servers: readonly Server[], { q, namespace, fleet, node, state }: Place) {
  const words = wordsOf(q);
  // A whole term, a label's value, or a port.
  const exactForms = words.map((word) => [` ${word} `, `=${word} `, `:${word} `, ` ${word}:`]);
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
    const holds = (text: string) => server.searchText.includes(text);
    if (!isInPlace(server) || !words.every(holds)) continue;
    total++;
    counts[server.phase] = (counts[server.phase] ?? 0) + 1;
    if (!state || server.phase === state)
      (exactForms.every((forms) => forms.some(holds)) ? exact : partial).push(server);
  }
  return { shown: exact.concat(partial), counts, total };
}
