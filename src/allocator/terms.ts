// Terms are what servers are looked up by: a label with its value, or a value in a list.
import type { ServerSelector } from '../domain/allocation/request.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';

/** Every server has this term. */
export const ANY_SERVER = '';

const labelTerm = (key: string, value: string) => `${key}=${value}`;
// No label key starts with a bracket.
const listTerm = (key: string, value: string) => `[${key}]${value}`;

export function termsOf({ metadata, status }: GameServer): Set<string> {
  const terms = new Set([ANY_SERVER]);
  for (const key in metadata.labels) terms.add(labelTerm(key, metadata.labels[key] as string));
  for (const key in status.lists) for (const value of status.lists[key]?.values ?? []) terms.add(listTerm(key, value));
  return terms;
}

export const hasSameTerms = (a: GameServer, b: GameServer): boolean =>
  a.metadata.labels === b.metadata.labels && a.status.lists === b.status.lists;

/** Ways to find the selector's servers. Each is a list of terms, of which every match has exactly one. */
export const anchorsOf = ({ matchLabels = {}, matchExpressions = [], lists = {} }: ServerSelector): string[][] => [
  ...Object.entries(matchLabels).map(([key, value]) => [labelTerm(key, value)]),
  ...matchExpressions
    .filter(({ operator }) => operator === 'In')
    .map(({ key, values }) => [...new Set(values)].map((value) => labelTerm(key, value))),
  ...Object.entries(lists).flatMap(([key, { containsValue }]) =>
    containsValue ? [[listTerm(key, containsValue)]] : [],
  ),
  [ANY_SERVER],
];
