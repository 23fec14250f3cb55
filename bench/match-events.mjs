// The delay from the write that ends a match until its event reaches the receiver, on one machine.
//   node scripts/build.mjs && node bench/match-events.mjs [--matches 500] [--at-once 1] [--dir FOLDER]
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { json } from 'node:stream/consumers';
import { program } from 'commander';
import { ask, open } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';
import { aFleet, FLEETS, withRegatta } from './regatta.mjs';
import { begin, figure, report, wholeNumber } from './terminal.mjs';

const { matches, atOnce, dir } = program
  .option('--matches <n>', 'how many to end', wholeNumber, 500)
  .option('--at-once <n>', 'how many end at a time', wholeNumber, 1)
  .option('--dir <folder>', 'where the data goes, and so which disk is measured', tmpdir())
  .parse()
  .opts();

const waiting = new Map();
const receiver = createServer(async (request, response) => {
  const { data } = await json(request);
  response.writeHead(204).end();
  waiting.get(data.gameServerName)?.(performance.now());
});
await once(receiver.listen(0, '127.0.0.1'), 'listening');

begin();
await withRegatta(dir, async (regatta) => {
  const stringData = {
    url: `http://127.0.0.1:${receiver.address().port}`,
    secret: `whsec_${randomBytes(32).toString('base64')}`,
  };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'receiver' }, stringData };
  await regatta.create('/api/v1/namespaces/default/secrets', secret);
  const fleet = aFleet('bench', matches);
  fleet.spec.template.metadata = { annotations: { 'regatta.dev/notify': 'receiver' } };
  await regatta.create(FLEETS, fleet);
  await regatta.whenReady('bench', matches);

  const session = await open(regatta.target);
  const names = [];
  while (names.length < matches) {
    const { name, failure } = await ask(session, PROTOCOLS.rest, '{}');
    if (!name) throw new Error(`a request got no server: ${failure}`);
    names.push(name);
  }
  session.destroy();

  const delaysMs = [];
  async function endMatches() {
    for (let name = names.pop(); name; name = names.pop()) {
      const heard = new Promise((resolve) => waiting.set(name, resolve));
      const startMs = performance.now();
      await regatta.shutDown(name);
      delaysMs.push((await heard) - startMs);
    }
  }
  await Promise.all(Array.from({ length: atOnce }, endMatches));
  delaysMs.sort((a, b) => a - b);
  const at = (share) => `${figure(delaysMs[Math.floor(share * (delaysMs.length - 1))], 1)} ms`;
  report("From a match's end to its event", `median ${at(0.5)}`, `99th percentile ${at(0.99)}`, `worst ${at(1)}`);
});
receiver.close().closeAllConnections();
