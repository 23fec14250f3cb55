// What 50,000 servers cost: CPU for an allocation against 5,000, the time of a restart, and memory.
import { askEach } from './load.mjs';
import { aFleet, FLEETS, SERVERS, withRegatta } from './regatta.mjs';
import { figure, report } from './terminal.mjs';

const [FEW, MANY] = [5000, 50_000];
const REQUESTS = 1600;

const matchLabels = { 'agones.dev/fleet': 'bench' };
const selecting = (selector) => ({ gameServerSelectors: [{ matchLabels, ...selector }] });
const expressions = [
  { key: 'agones.dev/fleet', operator: 'In', values: ['bench', 'other'] },
  { key: 'match', operator: 'DoesNotExist' },
];

const REQUEST_KINDS = {
  Labels: selecting({}),
  Expressions: { gameServerSelectors: [{ matchExpressions: expressions }] },
  'A counter': selecting({ counters: { players: { minAvailable: 1 } } }),
  'A list': selecting({ lists: { maps: { containsValue: 'reef', minAvailable: 1 } } }),
  Players: selecting({ players: { minAvailable: 1, maxAvailable: 100 } }),
  'Allocated servers': selecting({ gameServerState: 'ALLOCATED' }),
  Priorities: { ...selecting({}), priorities: [{ type: 'Counter', key: 'players', order: 'Descending' }] },
  Distributed: { ...selecting({}), scheduling: 'Distributed' },
};

/** Each figure includes the first use of its selector. */
async function measureCpuMs(regatta, size) {
  const cpuMs = {};
  let ready = 0;
  for (const [kind, request] of Object.entries(REQUEST_KINDS)) {
    if (ready < REQUESTS) {
      await regatta.call('DELETE', `${SERVERS}?labelSelector=match`);
      await regatta.whenReady('bench', size);
      ready = size;
      // Leaves some Allocated, and lets the work of scaling end.
      await askEach(regatta.target, 100, () => ({ metadata: { labels: { match: 'first' } } }));
    }
    const startMs = regatta.cpuMs();
    await askEach(regatta.target, REQUESTS, (index) => ({ ...request, metadata: { labels: { match: `${index}` } } }));
    cpuMs[kind] = (regatta.cpuMs() - startMs) / REQUESTS;
    ready -= REQUESTS;
  }
  return cpuMs;
}

export function measureSizes(dir) {
  if (process.platform !== 'linux') return report('CPU and memory by size', 'not measured: only Linux tells them');
  return withRegatta(dir, async (regatta) => {
    const memory = () => {
      const mebibytes = regatta.privateMiB();
      return [
        `${figure(mebibytes)} MiB of private memory`,
        `${figure((mebibytes * 2 ** 20) / 1000 / MANY, 1)} KB a server`,
      ];
    };
    const spec = { lists: { maps: { capacity: 4, values: ['reef'] } }, players: { initialCapacity: 10 } };
    await regatta.create(FLEETS, aFleet('bench', FEW, { spec }));
    await regatta.whenReady('bench', FEW);
    // Otherwise compiling would count against the smaller size, and flatter the ratio.
    await askEach(regatta.target, FEW, () => ({ ...selecting({}), metadata: { labels: { match: 'first' } } }));
    const few = await measureCpuMs(regatta, FEW);
    await regatta.call('PATCH', `${FLEETS}/bench`, { spec: { replicas: MANY } });
    const many = await measureCpuMs(regatta, MANY);

    report('CPU for an allocation by REST', `at ${figure(FEW)} servers`, `at ${figure(MANY)}`, 'ratio');
    for (const kind in REQUEST_KINDS) {
      const both = [few[kind], many[kind]].map((ms) => `${figure(ms * 1000)} µs`);
      report(`  ${kind}`, ...both, `${figure(many[kind] / few[kind], 2)}x`);
    }
    report(`${figure(MANY)} servers, after those runs`, ...memory());
    const seconds = await regatta.restart();
    report(
      '  Restart to ready',
      `${figure(seconds, 2)} s`,
      `${figure(regatta.cpuMs() / 1000, 2)} s of CPU`,
      ...memory(),
    );
  });
}
