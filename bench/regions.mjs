// What pings and the party rule add to the latency of a lone request. Run: node bench/regions.mjs [--rounds 300]
// Every cluster is the same remote over loopback, so between real regions add a round trip for each that is asked.
import { tmpdir } from 'node:os';
import { parseArgs } from 'node:util';
import { join, median } from './extras.mjs';
import { ask, needServer, open } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';
import { withRegatta } from './regatta.mjs';
import { begin } from './terminal.mjs';

const options = { rounds: { type: 'string', default: '300' }, dir: { type: 'string', default: tmpdir() } };
const { rounds: roundsText, dir } = parseArgs({ options }).values;
const rounds = Number(roundsText);
const PLAYERS = 10;

const clustersOf = (count) =>
  Array.from({ length: count }, (_, index) => ({ name: `of-${count}-${index}`, labels: { among: `${count}` } }));

function kindsAmong(count) {
  const multiClusterSetting = { enabled: true, policySelector: { matchLabels: { among: `${count}` } } };
  const pings = clustersOf(count).map(({ name }, index) => [name, Array(PLAYERS).fill(20 + index)]);
  const annotations = { 'regatta.dev/latencies': JSON.stringify(Object.fromEntries(pings)) };
  const joining = (round) => {
    const labels = { party: `${count}-${round}` };
    const gameServerSelectors = [{ gameServerState: 'ALLOCATED', matchLabels: labels }, {}];
    return { multiClusterSetting, gameServerSelectors, metadata: { labels } };
  };
  return [
    { what: `Among ${count} clusters, forwarded to the first`, requestOf: () => ({ multiClusterSetting }) },
    { what: `  With ${PLAYERS} players' pings`, requestOf: () => ({ multiClusterSetting, metadata: { annotations } }) },
    { what: '  A new party, for which all are searched', requestOf: joining },
    { what: '  Joining a party in the first', requestOf: joining },
  ];
}

async function measure(home, remote) {
  await Promise.all([remote.scaleTo(6 * rounds), join(home, remote, [...clustersOf(2), ...clustersOf(20)])]);
  const session = await open(home.target);
  for (const count of [2, 20]) {
    const kinds = kindsAmong(count).map((kind) => ({ ...kind, timesMs: [] }));
    // The kinds take turns, so that warming up touches them alike.
    for (let round = 0; round < rounds; round++) {
      for (const { requestOf, timesMs } of kinds) {
        const [body, startMs] = [JSON.stringify(requestOf(round)), performance.now()];
        needServer(await ask(session, PROTOCOLS.rest, body));
        timesMs.push(performance.now() - startMs);
      }
    }
    for (const [index, { what, timesMs }] of kinds.entries()) {
      const added = index > 0 ? `, adds ${(median(timesMs) - median(kinds[0].timesMs)).toFixed(2)} ms` : '';
      console.log(`${what.padEnd(46)} median ${median(timesMs).toFixed(2)} ms${added}`);
    }
  }
  session.destroy();
}

begin();
await withRegatta(dir, (home) => withRegatta(dir, (remote) => measure(home, remote)));
