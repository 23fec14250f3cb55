// Steady allocations during a fault, and the audit of what they left behind.
import { setTimeout as pause } from 'node:timers/promises';
import { expect } from 'vitest';
import { addDevServers, serversOf } from './games.ts';

const [OK, UNKNOWN, UNAVAILABLE] = [0, 2, 14];
const INTERVAL_MS = 50;
const RETRY_MS = 250;
/** One order in this many takes a whole server, while they last. It is odd, so that keys fall on every other one. */
const WHOLE_EVERY = 11;
const WHOLE_SERVERS = 50;
const SEAT_SERVERS = 6;
const TALLIES = { counters: { landed: { capacity: 1e6 } }, lists: { orders: { capacity: 1000 } } };

/** A list keeps each value once, so the counter is what shows an order that landed twice on one server. */
function toRequest({ id, group, isKeyed, isWhole }) {
  const ready = { matchLabels: { group } };
  const seat = { ...ready, gameServerState: 1, lists: { orders: { minAvailable: 1n } } };
  return {
    gameServerSelectors: isWhole ? [ready] : [ready, seat],
    scheduling: 1,
    counters: { landed: { action: 'Increment', amount: 1n } },
    lists: { orders: { addValues: [id] } },
    metadata: { annotations: isKeyed ? { 'regatta.dev/idempotency-key': id } : {} },
  };
}

/** Sends orders on a fixed beat, however many are open. It repeats one with a key until it is served, and no other. */
class Traffic {
  orders = [];
  #open = [];
  #timer;

  constructor(name, allocate) {
    let wholeLeft = WHOLE_SERVERS;
    this.#timer = setInterval(() => {
      const serial = this.orders.length;
      const isWhole = serial % WHOLE_EVERY === 0 && wholeLeft-- > 0;
      const group = `${name}-${isWhole ? 'whole' : 'seats'}`;
      const order = { id: `${name}-${serial}`, group, isWhole, isKeyed: serial % 2 === 0, calls: [] };
      this.orders.push(order);
      this.#open.push(this.#place(order, allocate));
    }, INTERVAL_MS);
  }

  /** Resolves once a second's worth of new orders in a row has been served at the first try. */
  async untilSteady() {
    const from = this.orders.length;
    const runLength = 1000 / INTERVAL_MS;
    const marks = () => this.orders.slice(from).map(({ calls }) => (calls[0]?.code === OK ? '+' : '-'));
    await expect.poll(() => marks().join('')).toContain('+'.repeat(runLength));
  }

  async stop() {
    clearInterval(this.#timer);
    await Promise.all(this.#open);
  }

  async #place(order, allocate) {
    for (const giveUpMs = performance.now() + 120_000; performance.now() < giveUpMs; await pause(RETRY_MS)) {
      const sentMs = performance.now();
      const { code, details, response } = await allocate(toRequest(order));
      order.calls.push({ code, details, sentMs, answeredMs: performance.now() });
      order.server = response?.gameServerName;
      if (code !== UNAVAILABLE || !order.isKeyed) return;
    }
  }
}

function audit(orders, servers) {
  const homes = new Map(orders.map(({ id }) => [id, []]));
  for (const { metadata, status } of servers) {
    const ids = status.lists.orders.values ?? [];
    for (const id of ids) homes.get(id).push(metadata.name);
    const state = ids.length > 0 ? 'Allocated' : 'Ready';
    expect([status.state, status.counters.landed.count], metadata.name).toEqual([state, ids.length]);
    if (metadata.labels.group.endsWith('whole')) expect(ids.length, metadata.name).toBeLessThan(2);
  }
  for (const { id, isKeyed, server, calls } of orders) {
    // A server was free for every order, so "nothing matches" would have been untrue.
    const allowed = isKeyed ? [OK, UNAVAILABLE] : [OK, UNAVAILABLE, UNKNOWN];
    expect(calls.filter(({ code }) => !allowed.includes(code))).toEqual([]);
    const mayHaveLanded = calls[0].code === UNKNOWN || /Connection dropped|ECONNRESET/.test(calls[0].details);
    if (server || isKeyed) expect(homes.get(id), id).toEqual([server]);
    else expect(homes.get(id).length, `${id}: ${calls[0].details}`).toBeLessThanOrEqual(mayHaveLanded ? 1 : 0);
  }
}

function summarise(orders) {
  const calls = orders.flatMap(({ calls }) => calls);
  const servedMs = calls.flatMap(({ code, answeredMs }) => (code === OK ? answeredMs : [])).sort((a, b) => a - b);
  const longest = (spansMs) => `${(Math.max(...spansMs) / 1000).toFixed(1)} s`;
  const gap = longest(servedMs.slice(1).map((atMs, index) => atMs - servedMs[index]));
  const slowest = longest(calls.map(({ sentMs, answeredMs }) => answeredMs - sentMs));
  const failed = orders.filter(({ calls }) => calls[0].code !== OK).length;
  return `longest gap ${gap}, slowest call ${slowest}, ${failed} of ${orders.length} first tries failed`;
}

/** Runs the fault amid allocations. Service must return, and each order must be stored just as it was answered. */
export async function amidTraffic(name, allocate, fault) {
  await Promise.all([
    addDevServers(`${name}-whole`, WHOLE_SERVERS, { spec: TALLIES }),
    addDevServers(`${name}-seats`, SEAT_SERVERS, { spec: TALLIES }),
  ]);
  const traffic = new Traffic(name, allocate);
  try {
    await traffic.untilSteady();
    await fault(traffic);
    await traffic.untilSteady();
  } finally {
    await traffic.stop();
  }
  for (const isKeyed of [true, false]) {
    const summary = summarise(traffic.orders.filter((order) => order.isKeyed === isKeyed));
    process.stdout.write(`${name}, ${isKeyed ? 'keyed' : 'unkeyed'}: ${summary}\n`);
  }
  audit(traffic.orders, await serversOf(`group in (${name}-whole, ${name}-seats)`));
}
