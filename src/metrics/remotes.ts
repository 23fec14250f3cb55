import { increase } from '../domain/helpers/maps.ts';
import type { Clock } from '../ports/clock.ts';
import type { Remote, Remotes } from '../ports/remotes.ts';
import type { Catalog } from './catalog.ts';
import { Histogram, LATENCIES } from './histogram.ts';
import { Recent } from './recent.ts';

const OUTCOMES = { Allocated: 'allocated', UnAllocated: 'unallocated', Failed: 'failed', Unknown: 'unknown' };

interface Endpoint {
  readonly outcomes: Map<string, number>;
  readonly durations: Histogram;
  remote?: Remote;
}

/** Endpoints come from allocation policies, which only their owners write. */
export function observeRemotes(catalog: Catalog, clock: Clock, remotes: Remotes): Remotes {
  const endpoints = new Recent<Endpoint>(clock, () => ({
    outcomes: new Map(Object.values(OUTCOMES).map((outcome) => [outcome, 0])),
    durations: new Histogram(LATENCIES),
  }));
  catalog.counter('regatta_forwards_total', 'Requests forwarded to other clusters, by how they ended.', (give) =>
    endpoints.forEach(({ outcomes }, endpoint) => {
      for (const [outcome, count] of outcomes) give(count, { endpoint, outcome });
    }),
  );
  catalog.histogram('regatta_forward_duration_seconds', 'Time until another cluster answered.', (give) =>
    endpoints.forEach(({ durations }, endpoint) => void give(durations, { endpoint })),
  );
  catalog.gauge('regatta_remote_up', '0 while an endpoint is skipped because it does not answer.', (give) =>
    endpoints.forEach(({ remote }, endpoint) => void give(Number(!remote?.isDead), { endpoint })),
  );

  const observe = (remote: Remote, endpoint: string): Remote => ({
    get isDead() {
      return remote.isDead;
    },
    get honoursKeys() {
      return remote.honoursKeys;
    },
    probe: (withinMs) => remote.probe(withinMs),
    release: (request, call) => remote.release(request, call),
    async allocate(request, call) {
      const startMs = clock.monotonicMs();
      const outcome = await remote.allocate(request, call);
      const { outcomes, durations } = endpoints.use(endpoint);
      increase(outcomes, OUTCOMES[outcome.is]);
      durations.observe((clock.monotonicMs() - startMs) / 1000);
      return outcome;
    },
  });

  const observed = new WeakMap<Remote, Remote>();
  return {
    at(address) {
      const remote = remotes.at(address);
      endpoints.use(address.endpoint).remote = remote;
      const wrapped = observed.get(remote) ?? observe(remote, address.endpoint);
      observed.set(remote, wrapped);
      return wrapped;
    },
  };
}
