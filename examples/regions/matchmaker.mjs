// Starts two regions, and follows three matches from request to result. Run: node examples/regions/matchmaker.mjs
import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { AllocatorClient, measurePings, verifyMatchEvent } from 'regatta/client';
import { startRegion } from './region.mjs';

const [eu, us] = await Promise.all([startRegion('7100-7199'), startRegion('7200-7299')]);
eu.run('join us -f - --local eu', us.run('invite eu'));
const token = eu.run('credentials issue lobby --role matchmaker --token').trim();

const secret = `whsec_${randomBytes(32).toString('base64')}`;
const results = new EventEmitter();

const receiver = createServer(async (request, response) => {
  try {
    const { data } = verifyMatchEvent(secret, await buffer(request), request.headers);
    results.emit(data.labels.match, data);
    response.writeHead(204).end();
  } catch {
    response.writeHead(400).end();
  }
});

await once(receiver.listen(0, '127.0.0.1'), 'listening');
const stringData = { url: `http://127.0.0.1:${receiver.address().port}/`, secret };
const notify = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'matchmaker' }, stringData };
for (const region of [eu, us]) region.run('apply -f -', JSON.stringify(notify));

/** Both regions are on this machine, so a distance is added to what is measured. */
async function playerNear(home, name) {
  const pings = await measurePings({ eu: eu.ping, us: us.ping });
  for (const region in pings) pings[region] += region === home ? 20 : 120;
  return { name, pings };
}

const allocator = new AllocatorClient({ url: eu.url, ca: eu.ca, token });

async function seat(match, players, noShowMs = 120_000) {
  const names = players.map(({ name }) => name);
  const room = { seats: { minAvailable: names.length } };
  const result = await allocator.allocate(
    {
      gameServerSelectors: [
        { gameServerState: 'ALLOCATED', matchLabels: { match }, lists: room },
        { matchLabels: { 'agones.dev/fleet': 'duel' }, lists: room },
      ],
      metadata: { labels: { match } },
      lists: { seats: { addValues: names } },
    },
    { key: `${match}/${names}`, pings: players.map(({ pings }) => pings), waitMs: 15_000, noShowMs },
  );
  if (result.is === 'UnAllocated') throw new Error(result.why);
  return result;
}

function show(what, { server }) {
  const region = server.source === 'local' ? 'eu' : 'us';
  console.log(`${what}: ${server.gameServerName} in ${region}, seats ${server.lists.seats.values}`);
}

/** Starts to listen before the action, and prints how the match ended. */
async function untilEnded(match, action) {
  const [[{ cause, annotations }]] = await Promise.all([once(results, match), action()]);
  console.log(`${match} ended: ${cause}, winner ${annotations['agones.dev/sdk-winner'] ?? 'nobody'}`);
}

const [ada, bo, cy] = await Promise.all([playerNear('us', 'ada'), playerNear('us', 'bo'), playerNear('eu', 'cy')]);

const m1 = await seat('m1', [ada, bo]);
show('m1', m1);
show('m1 backfill', await seat('m1', [cy]));
await untilEnded('m1', () => {
  const socket = createSocket('udp4');
  for (const move of ['JOIN ada', 'JOIN bo', 'JOIN cy', 'WIN ada'])
    socket.send(move, m1.server.ports[0].port, m1.server.address);
});

await untilEnded('m2', async () => show('m2', await seat('m2', [cy], 1000)));

const m3 = await seat('m3', [ada]);
show('m3', m3);
await untilEnded('m3', async () => {
  await allocator.release(m3);
});
process.exit();
