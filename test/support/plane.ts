import { onTestFinished } from 'vitest';
import { SimulatedRuntime } from '../../src/adapters/simulated/runtime.ts';
import { EVENTS, FLEETS, GAME_SERVERS, SETS } from '../../src/domain/kinds.ts';
import { startControlPlane } from '../../src/main/control-plane.ts';
import { admitted } from './admission.ts';
import { aCaller } from './caller.ts';
import { FakeClock } from './clock.ts';
import { testLog } from './log.ts';
import { aFleet, aGameServer } from './objects.ts';
import { memoryStore } from './store.ts';

export const HARBOR = { 'agones.dev/fleet': 'harbor' };

const ref = (name) => ({ namespace: 'default', name });

/** The real control plane, on simulated servers and simulated time. Each action lets a second pass. */
export async function startPlane({
  portRanges = { default: { min: 7000, max: 8000 } },
  adaptRuntime = (_) => {},
  lastOutput = undefined,
  postEvent = undefined,
  metricsOf = (_clock) => undefined,
} = {}) {
  const clock = new FakeClock();
  const store = await memoryStore({ clock });
  const direct = { create: store.create.bind(store), patch: store.patch.bind(store) };
  let stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const settled = async (action, ms = 1000) => (await Promise.all([action, clock.advance(ms)]))[0];
  const list = async (kind) => (await store.list(kind)).items;

  const harness = {
    clock,
    store,
    plane: undefined,
    metrics: undefined,
    settled,
    /** What the control plane has written, such as `Fleet/status`. */
    writes: [],
    /** Stands between the control plane and the store; replace it to make faults. */
    intercept: (write, _what, _object) => write(),
    async restart() {
      stopping.abort();
      stopping = new AbortController();
      const { signal } = stopping;
      const runtime = new SimulatedRuntime({ store, clock, address: '127.0.0.1' });
      adaptRuntime(runtime);
      harness.metrics = metricsOf(clock);
      harness.plane = await startControlPlane({
        store: harness.metrics?.store(store) ?? store,
        metrics: harness.metrics,
        runtime,
        clock,
        log: testLog,
        portRanges,
        lastOutput,
        postEvent,
        signal,
      });
      harness.plane.lead(signal);
      await clock.advance(1000);
    },
    add: (kind, object) => settled(direct.create(kind, admitted(kind, object, { portRanges }))),
    addFleet: (options) => harness.add(FLEETS, aFleet(options)),
    addServer: (options) => harness.add(GAME_SERVERS, aGameServer(options)),
    patch: (kind, body, name = 'harbor') => direct.patch(kind, ref(name), { type: 'merge', body }),
    change: (kind, body, name = 'harbor') => settled(harness.patch(kind, body, name)),
    setState: (name, state) => harness.change(GAME_SERVERS, { status: { state } }, name),
    ask(request = {}, caller = aCaller()) {
      const selectors = [{ gameServerState: 'Ready', matchLabels: HARBOR }];
      return harness.plane.allocator.allocate(
        { namespace: 'default', scheduling: 'Packed', selectors, ...request },
        caller,
      );
    },
    allocate: (count, request = {}, ms = 1000) =>
      settled(Promise.all(Array.from({ length: count }, () => harness.ask(request))), ms),
    get: (kind, name = 'harbor') => store.peek(kind, ref(name)),
    sets: () => list(SETS),
    servers: async (state = undefined) =>
      (await list(GAME_SERVERS)).filter(({ status }) => !state || status.state === state),
    events: async (reason) => (await list(EVENTS)).filter((event) => event.reason === reason),
  };
  for (const verb of ['create', 'update', 'patch']) {
    const write = store[verb].bind(store);
    store[verb] = async (kind, object, ...rest) => {
      const what = rest.at(-1)?.subresource ? `${kind.kind}/status` : kind.kind;
      const counted = () => {
        harness.writes.push(what);
        return write(kind, object, ...rest);
      };
      return harness.intercept(counted, what, object);
    };
  }
  await harness.restart();
  return harness;
}
