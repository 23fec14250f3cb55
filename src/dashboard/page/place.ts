// Where the user is. All of it is in the address, so it outlasts a reload and can be passed on.
import { useLocation } from 'preact-iso/router';
import type { Focus, Key } from '../protocol.ts';

export interface Place {
  /** `trouble`, `nodes` or `clusters`; by default, the overview. */
  readonly view?: string;
  readonly namespace?: string;
  /** The search among Fleets. */
  readonly find?: string;
  /** These four narrow the list of servers. */
  readonly fleet?: Key;
  readonly node?: string;
  readonly state?: string;
  readonly q?: string;
  /** The Fleet in the panel, unless a server is. */
  readonly about?: Key;
  readonly server?: Key;
}

export function focusOf({ view, server, about }: Place): Focus | undefined {
  if (view) return undefined;
  return server ? { kind: 'server', key: server } : about ? { kind: 'fleet', key: about } : undefined;
}

export const placeOf = ({ kind, key }: Focus): Place =>
  kind === 'server' ? { view: undefined, server: key } : { view: undefined, server: undefined, about: key, fleet: key };

export function usePlace() {
  const { query, route } = useLocation();
  const place: Place = query;
  const hrefTo = (changes: Place) => {
    const entries = Object.entries({ ...place, ...changes }).filter(([, value]) => value);
    return `/?${new URLSearchParams(entries)}`.replaceAll('%2F', '/');
  };
  return {
    place,
    hrefTo,
    go: (changes: Place) => route(hrefTo(changes)),
    /** For typing, which would fill the history. */
    amend: (changes: Place) => route(hrefTo(changes), true),
  };
}
