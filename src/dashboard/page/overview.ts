import {
  FAILED_AND_GONE,
  type FleetView,
  HISTORY_MS,
  type OverviewFrame,
  type Phase,
  type Sample,
  type ServerRow,
  type Status,
} from '../protocol.ts';

export function toServer([name, phase, state, fleet, address, node, sinceMs, labels, failure]: ServerRow) {
  const searchText = `${name} ${state} ${fleet} ${address} ${node} ${labels} ${failure}`.toLowerCase();
  const isGone = state === FAILED_AND_GONE;
  // Servers go by name, and after them those that are gone, newest first.
  const rank = isGone ? `~${Number.MAX_SAFE_INTEGER - sinceMs}${name}` : name;
  return { name, phase, state, fleet, address, node, sinceMs, labels, failure, isGone, rank, searchText };
}

export type Server = ReturnType<typeof toServer>;

export interface Overview {
  readonly status?: Status;
  readonly fleets: readonly FleetView[];
  /** By rank. */
  readonly servers: readonly Server[];
  readonly samples: readonly Sample[];
}

export const NO_OVERVIEW: Overview = { fleets: [], servers: [], samples: [] };

function withChanges(known: readonly Server[], { servers = [], removed = [] }: OverviewFrame): readonly Server[] {
  if (servers.length + removed.length === 0) return known;
  const replaced = new Set([...removed, ...servers.map(([name]) => name)]);
  // Sorting finds the run that is already in order, so a frame costs about one pass.
  return known
    .filter(({ name }) => !replaced.has(name))
    .concat(servers.map(toServer))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1));
}

export const applyOverview = (known: Overview, frame: OverviewFrame): Overview => ({
  status: frame.status ?? known.status,
  fleets: frame.fleets ?? known.fleets,
  servers: withChanges(known.servers, frame),
  samples: [...known.samples, ...(frame.samples ?? [])].filter(({ endMs }) => endMs > Date.now() - HISTORY_MS),
});

/** Each Fleet's failed servers that are gone, newest first. */
export const failuresByFleet = (servers: readonly Server[]): ReadonlyMap<string, readonly Server[]> =>
  Map.groupBy(
    servers.filter(({ isGone }) => isGone),
    ({ fleet }) => fleet,
  );

/** The servers of a Fleet that hold every word, and how many of those are in each phase. */
export function search(servers: readonly Server[], text: string, fleet?: string, phase?: Phase) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const counts: Partial<Record<Phase, number>> = {};
  const shown: Server[] = [];
  let total = 0;
  for (const server of servers) {
    if ((fleet && server.fleet !== fleet) || !words.every((word) => server.searchText.includes(word))) continue;
    total++;
    counts[server.phase] = (counts[server.phase] ?? 0) + 1;
    if (!phase || server.phase === phase) shown.push(server);
  }
  return { shown, counts, total };
}
