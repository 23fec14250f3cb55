import type { GameServer, GameServerSpec, GameServerStatus } from '../gameserver/schema.ts';
import { isBeforeReady, isFailed, isLeaving } from '../gameserver/state.ts';
import type { Aggregate, Totals } from './schema.ts';

/** Running sums are exact, so that subtracting a server undoes adding it. */
interface Sum {
  servers: number;
  count: bigint;
  capacity: bigint;
  allocatedCount: bigint;
  allocatedCapacity: bigint;
}

type Sums = Map<string, Sum>;

const noSum = (): Sum => ({ servers: 0, count: 0n, capacity: 0n, allocatedCount: 0n, allocatedCapacity: 0n });

function add(sums: Sums, key: string, count: number, capacity: number, isAllocated: boolean, sign: 1 | -1): void {
  const sum = sums.get(key) ?? noSum();
  const [countChange, capacityChange] = [BigInt(sign * count), BigInt(sign * capacity)];
  sum.servers += sign;
  sum.count += countChange;
  sum.capacity += capacityChange;
  if (isAllocated) {
    sum.allocatedCount += countChange;
    sum.allocatedCapacity += capacityChange;
  }
  if (sum.servers > 0) sums.set(key, sum);
  else sums.delete(key);
}

const capped = (value: bigint | number): number => Math.max(0, Math.min(Number(value), Number.MAX_SAFE_INTEGER));

function aggregate(
  all: readonly Sums[],
  templateKeys: object | null | undefined,
): Record<string, Aggregate> | undefined {
  const keys = new Set([...Object.keys(templateKeys ?? {}), ...all.flatMap((sums) => [...sums.keys()])]);
  const entries = [...keys].map((key) => {
    const total = (field: keyof Aggregate) =>
      capped(all.reduce((sum, sums) => sum + (sums.get(key)?.[field] ?? 0n), 0n));
    const totals: Aggregate = {
      count: total('count'),
      capacity: total('capacity'),
      allocatedCount: total('allocatedCount'),
      allocatedCapacity: total('allocatedCapacity'),
    };
    return [key, totals] as const;
  });
  return keys.size > 0 ? Object.fromEntries(entries) : undefined;
}

/** The servers of one set, sorted into groups and summed, at a fixed cost for each change. */
export class Census {
  /** Ready, or on the way there. */
  readonly spare = new Set<GameServer>();
  readonly failed = new Set<GameServer>();
  readonly allocated = new Set<GameServer>();
  ready = 0;
  reserved = 0;
  leaving = 0;
  readonly #counters: Sums = new Map();
  readonly #lists: Sums = new Map();
  readonly #players = { count: 0n, capacity: 0n };

  /** Totals over several sets. The template's keys appear even with no servers. */
  static totals(all: readonly Census[], template: GameServerSpec): Totals {
    const total = (read: (census: Census) => number) => all.reduce((sum, census) => sum + read(census), 0);
    const counters = all.map((census) => census.#counters);
    const lists = all.map((census) => census.#lists);
    return {
      replicas: total((census) => census.replicas),
      readyReplicas: total((census) => census.ready),
      reservedReplicas: total((census) => census.reserved),
      allocatedReplicas: total((census) => census.allocated.size),
      players: {
        count: capped(total((census) => Number(census.#players.count))),
        capacity: capped(total((census) => Number(census.#players.capacity))),
      },
      counters: aggregate(counters, template.counters),
      lists: aggregate(lists, template.lists),
    };
  }

  /** Allocated or Reserved. */
  get held(): number {
    return this.allocated.size + this.reserved;
  }

  /** All but those that are leaving. */
  get replicas(): number {
    return this.spare.size + this.failed.size + this.held;
  }

  /** A server is subtracted as the very object that was added. */
  count(server: GameServer, sign: 1 | -1): void {
    if (isLeaving(server)) {
      this.leaving += sign;
      return;
    }
    const { state } = server.status;
    if (state === 'Reserved') this.reserved += sign;
    else {
      const group = state === 'Allocated' ? this.allocated : isFailed(state) ? this.failed : this.spare;
      if (sign > 0) group.add(server);
      else group.delete(server);
      if (state === 'Ready') this.ready += sign;
    }
    this.#sum(server.status, sign);
  }

  #sum({ state, counters, lists, players }: GameServerStatus, sign: 1 | -1): void {
    const isAllocated = state === 'Allocated';
    for (const [key, { count, capacity }] of counters ? Object.entries(counters) : []) {
      add(this.#counters, key, count, capacity, isAllocated, sign);
    }
    for (const [key, { values, capacity }] of lists ? Object.entries(lists) : []) {
      add(this.#lists, key, values?.length ?? 0, capacity, isAllocated, sign);
    }
    if ((players?.count || players?.capacity) && !isBeforeReady(state) && !isFailed(state)) {
      this.#players.count += BigInt(sign * (players.count ?? 0));
      this.#players.capacity += BigInt(sign * (players.capacity ?? 0));
    }
  }
}
