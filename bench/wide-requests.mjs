// The cases of the wide run that allocate.
import { text } from 'node:stream/consumers';
import { ask, askEach, needServer, open, repeat } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';
import { aFleet, FLEETS, until } from './regatta.mjs';
import { figure } from './terminal.mjs';
import { anAutoscaler } from './wide-fleets.mjs';

const AUTOSCALERS = '/apis/autoscaling.agones.dev/v1/namespaces/default/fleetautoscalers';

const matchLabels = { 'agones.dev/fleet': 'bench' };
const ready = { gameServerSelectors: [{ matchLabels }] };

/** Sends all of them at once. Resolves when each has got a server. */
async function waitForEach(target, count, requestOf) {
  const session = await open(target);
  const metadata = { annotations: { 'regatta.dev/wait': '50s' } };
  const send = (index) => ask(session, PROTOCOLS.rest, JSON.stringify({ ...requestOf(index), metadata }));
  await repeat(count, async (index) => needServer(await send(index)), count).finally(() => session.destroy());
}

export async function labelsAndChurn({ regatta, scale, time }) {
  const size = 1000 * scale;
  const { target } = regatta;
  const refuseEach = (selectorOf) =>
    askEach(
      target,
      size / 10,
      (index) => ({ gameServerSelectors: [selectorOf(index)] }),
      ({ name, failure }) => {
        if (!failure?.startsWith('HTTP 429')) throw new Error(`expected that nothing matches: ${name ?? failure}`);
      },
    );
  await regatta.scaleTo(size);
  await time(`Churn: play and replace ${figure(size / 2)} servers`, async () => {
    await askEach(
      target,
      size / 2,
      () => ready,
      (answer) => regatta.shutDown(needServer(answer)),
    );
    await regatta.whenReady('bench', size);
  });
  await time(`${figure(size / 50)} allocations, each with a new selector`, () =>
    askEach(target, size / 50, (index) => ({
      gameServerSelectors: [{ matchLabels, counters: { players: { maxCount: index + 1 } } }],
    })),
  );
  await regatta.call('PATCH', `${FLEETS}/bench`, { spec: { replicas: size + size / 50 } });
  await regatta.whenReady('bench', size);
  await time(`Give ${figure(size)} servers a label each`, () =>
    askEach(target, size, (index) => ({ ...ready, metadata: { labels: { match: `${index}` } } })),
  );
  await time('  Find each by its label', () =>
    askEach(target, size, (index) => ({
      gameServerSelectors: [{ gameServerState: 'ALLOCATED', matchLabels: { ...matchLabels, match: `${index}` } }],
    })),
  );
  await time(`  ${figure(size / 10)} misses, on one selector`, () => refuseEach(() => ({ matchLabels })));
  await time(`  ${figure(size / 10)} misses, each on a new label`, () =>
    refuseEach((index) => ({ matchLabels: { ...matchLabels, match: `none-${index}` } })),
  );
  await time(`  ${figure(size / 10)} misses, each on a new count`, () =>
    refuseEach((index) => ({ matchLabels, counters: { players: { minCount: index + 1 } } })),
  );
}

export async function longLists({ regatta, scale, time }) {
  const [servers, length, requests] = [200, 100 * scale, 1000];
  const values = Array.from({ length: length - 10 }, (_, index) => `player-${index}`);
  await time(`Start ${servers} servers with lists of ${figure(length)}`, async () => {
    await regatta.create(
      FLEETS,
      aFleet('bench', servers, { spec: { lists: { players: { capacity: length, values } } } }),
    );
    await regatta.whenReady('bench', servers);
  });
  const withRoom = { matchLabels, lists: { players: { minAvailable: 1 } } };
  await time(`  Add ${figure(requests)} values`, () =>
    askEach(regatta.target, requests, (index) => ({
      gameServerSelectors: [{ ...withRoom, gameServerState: 'ALLOCATED' }, withRoom],
      lists: { players: { addValues: [`guest-${index}`] } },
    })),
  );
  await time('  Find and remove each', () =>
    askEach(regatta.target, requests, (index) => ({
      gameServerSelectors: [{ gameServerState: 'ALLOCATED', lists: { players: { containsValue: `guest-${index}` } } }],
      lists: { players: { deleteValues: [`guest-${index}`] } },
    })),
  );
}

export async function skillMatching({ regatta, scale, time }) {
  const size = 1000 * scale;
  const { target } = regatta;
  const counters = { players: { capacity: 16 }, rating: { capacity: 10 * size } };
  const labelsOf = (index) => ({ map: `map-${index % 3}`, mode: `mode-${index % 4}` });
  const rate = (amount) => ({ rating: { action: 'Increment', amount } });
  const rated = (minCount, maxCount) => ({
    matchLabels,
    gameServerState: 'ALLOCATED',
    counters: { rating: { minCount, maxCount } },
  });
  await regatta.create(FLEETS, aFleet('bench', size + size / 10, { spec: { counters } }));
  await regatta.whenReady('bench', size + size / 10);

  let waiting;
  await time(`${figure(size / 10)} requests at once wait for a rating`, () => {
    waiting = waitForEach(target, size / 10, (index) => ({
      gameServerSelectors: [rated(2 * size + index, 2 * size + index)],
    }));
    const scrape = async () => text(await regatta.send('GET', '/metrics'));
    return until('all were waiting', async () =>
      (await scrape()).includes(`\nregatta_allocations_waiting ${size / 10}\n`),
    );
  });
  await time(`  Give ${figure(size)} servers other ratings`, () =>
    askEach(target, size, (index) => ({ ...ready, metadata: { labels: labelsOf(index) }, counters: rate(index + 1) })),
  );
  await time('  Serve those that wait', () =>
    Promise.all([waiting, askEach(target, size / 10, (index) => ({ ...ready, counters: rate(2 * size + index) }))]),
  );
  await time('  Seat parties by rating, size and labels', () =>
    askEach(target, size, (index) => {
      const [wanted, party] = [(index * 7919) % size, 1 + (index % 4)];
      const { counters, ...selector } = rated(Math.max(1, wanted - 100), wanted + 100);
      const fitting = {
        matchLabels: { ...matchLabels, ...labelsOf(wanted) },
        counters: { ...counters, players: { minAvailable: party } },
      };
      return {
        gameServerSelectors: [{ ...selector, ...fitting }],
        counters: { players: { action: 'Increment', amount: party } },
      };
    }),
  );
}

export async function demandOnManyFleets({ regatta, scale, time }) {
  const fleets = 100 * scale;
  await repeat(fleets, async (index) => {
    await regatta.create(FLEETS, aFleet(`fleet-${index}`, 1));
    await regatta.create(AUTOSCALERS, anAutoscaler(`fleet-${index}`, 1));
  });
  await repeat(fleets, (index) => regatta.whenReady(`fleet-${index}`, 1));
  await time(`Wait on each of ${figure(fleets)} autoscaled Fleets`, () =>
    waitForEach(regatta.target, 3 * fleets, (index) => ({
      gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': `fleet-${index % fleets}` } }],
    })),
  );
}
