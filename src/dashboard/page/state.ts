// What the page knows, from the frames so far.
import { endOf, type Frame, HISTORY_MS, type LogLine, type PanelFrame, type ServerRow, toRef } from '../protocol.ts';

export function toServer([
  key,
  phase,
  state,
  fleet,
  address,
  node,
  sinceMs,
  labels,
  cause,
  aliases,
  traits,
]: ServerRow) {
  const { namespace, name } = toRef(key);
  const { isGone, isWorld, players } = traits;
  const group = fleet ? `agones.dev/fleet=${fleet}` : isWorld ? 'world' : '';
  const searchText = ` ${name} ${state} ${group} ${address} ${node} ${labels} ${aliases} ${cause} `.toLowerCase();
  // Servers go by name, and after them those that are gone, newest first.
  const rank = isGone ? `~${Number.MAX_SAFE_INTEGER - sinceMs}${key}` : `${name} ${namespace}`;
  return {
    key,
    namespace,
    name,
    phase,
    state,
    fleet,
    address,
    node,
    sinceMs,
    labels,
    cause,
    isGone,
    isWorld,
    players,
    rank,
    searchText,
  };
}

export type Server = ReturnType<typeof toServer>;

export interface Panel extends Omit<PanelFrame, 'log'> {
  readonly log: readonly LogLine[];
}

export interface Known
  extends Required<Pick<Frame, 'troubles' | 'fleets' | 'nodes' | 'clusters' | 'rights' | 'samples'>> {
  readonly status?: Frame['status'];
  /** By rank. */
  readonly servers: readonly Server[];
  readonly panel?: Panel;
}

export const NOTHING_KNOWN: Known = {
  troubles: [],
  fleets: [],
  nodes: { items: [] },
  clusters: { items: [] },
  rights: [],
  samples: [],
  servers: [],
};

function withServers(known: readonly Server[], rows: readonly ServerRow[], removed: readonly string[]) {
  if (rows.length + removed.length === 0) return known;
  const replaced = new Set([...removed, ...rows.map(([key]) => key)]);
  // Sorting finds the run that is already in order, so a frame costs about one pass.
  return known
    .filter(({ key }) => !replaced.has(key))
    .concat(rows.map(toServer))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1));
}

function withPanel(known: Panel | undefined, { log, ...changes }: PanelFrame): Panel {
  const { kind, key } = changes.focus;
  const before = known?.focus.kind === kind && known.focus.key === key ? known : undefined;
  if (!log) return { log: [], ...before, ...changes };
  const from = log.lines[0]?.number ?? 0;
  const earlier = log.isFresh ? [] : (before?.log.filter(({ number }) => number < from) ?? []);
  return { ...before, ...changes, log: endOf([...earlier, ...log.lines]) };
}

export const applyFrame = (
  known: Known,
  { servers = [], removed = [], samples = [], panel, ...whole }: Frame,
): Known => ({
  ...known,
  ...whole,
  servers: withServers(known.servers, servers, removed),
  samples: [...known.samples, ...samples].filter(({ endMs }) => endMs > Date.now() - HISTORY_MS),
  panel: panel ? withPanel(known.panel, panel) : known.panel,
});
