// Starts two regions of three servers each, and plays the matchmaker of one. Run: node examples/regions/matchmaker.mjs
import { readFileSync } from 'node:fs';
import { AllocatorClient } from 'regatta/client';
import { Region } from './region.mjs';

const [eu, us] = await Promise.all([new Region().start(), new Region().start()]);

// "eu" is given the credential of "us", and the policies that say when to use it.
const stringData = { 'tls.crt': us.tls.cert, 'tls.key': us.tls.key, 'ca.crt': us.tls.ca };
eu.run(
  ['apply', '-f', '-'],
  JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'us-client' }, stringData }),
);
const policies = readFileSync(new URL('policies.yaml', import.meta.url), 'utf8');
eu.run(['apply', '-f', '-'], policies.replace('us.example.com:8443', `127.0.0.1:${us.port}`));

const allocator = new AllocatorClient({ url: `https://127.0.0.1:${eu.port}`, ...eu.tls });

async function findServer(match, waitMs = 0) {
  const request = {
    gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': 'echo' } }],
    metadata: { labels: { match } },
    multiClusterSetting: { enabled: true },
  };
  // The match is the key, so however often this is asked, the match has one server.
  const result = await allocator.allocate(request, { key: match, waitMs });
  if (result.is === 'UnAllocated') return console.log(`  ${match}: no server`);
  const { gameServerName, source } = result.server;
  console.log(`  ${match}: ${gameServerName} in ${source === 'local' ? 'eu' : 'us'}`);
}

console.log('The fourth match finds "eu" full, and fails over:');
for (const match of ['m1', 'm2', 'm3', 'm4']) await findServer(match);

console.log('"eu" crashes. The client retries until it is back, and the matches keep their servers:');
await eu.crash();
await Promise.all([findServer('m1').then(() => findServer('m4')), eu.start()]);

console.log('Both regions fill up:');
for (const match of ['m5', 'm6', 'm7']) await findServer(match);

console.log('The last match waits, and is served when "us" grows:');
setTimeout(() => us.run(['scale', 'echo', '--replicas', '4']), 200);
await findServer('m7', 30_000);
process.exit();
