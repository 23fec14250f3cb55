import { expect, onTestFinished, test } from 'vitest';
import { GAME_SERVERS, POLICIES, SECRETS } from '../../src/domain/kinds.ts';
import { aFleet, aGameServer } from '../support/objects.ts';
import { aClientSecret, aPolicy } from '../support/policies.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';

const HARBOR = { 'agones.dev/fleet': 'harbor' };
const AUTOSCALER = {
  apiVersion: 'autoscaling.agones.dev/v1',
  kind: 'FleetAutoscaler',
  metadata: { name: 'harbor' },
  spec: { fleetName: 'harbor', policy: { type: 'Buffer', buffer: { bufferSize: 20, maxReplicas: 5000 } } },
};

async function aMachine(...more: object[]) {
  const machine = await startRegatta({ files: [aFleet(), AUTOSCALER, ...more] });
  onTestFinished(() => machine.close());
  await expect.poll(async () => (await namesOn(machine, 'Ready')).length).toBe(20 + more.length);
  return machine;
}

const namesOn = async ({ store }: Regatta, state: string) =>
  (await store.list(GAME_SERVERS)).items.flatMap(({ metadata, status }) =>
    status.state === state ? metadata.name : [],
  );

test('one of three machines is drained under load, with no failed request and no ended match', async () => {
  const machines = await Promise.all([
    aMachine(aGameServer({ name: 'lone', labels: { lone: 'yes' } })),
    aMachine(),
    aMachine(),
  ]);
  const [leaving, front, other] = machines;
  await front.store.create(POLICIES, aPolicy('front'));
  for (const [name, { tls, allocatorPort }] of Object.entries({ leaving, other })) {
    await front.store.create(SECRETS, aClientSecret(name, tls));
    const allocationEndpoints = [`localhost:${allocatorPort}`];
    await front.store.create(POLICIES, aPolicy(name, { secretName: name, allocationEndpoints }));
  }

  const answers = [];
  let isLoaded = true;
  const request = { gameServerSelectors: [{ matchLabels: HARBOR }], multiClusterSetting: { enabled: true } };
  const load = Promise.all(
    [1, 2].map(async () => {
      while (isLoaded) {
        answers.push(await front.allocate(request));
        // Paced by the refills, so that a busy test machine cannot empty every buffer.
        await expect.poll(async () => (await namesOn(front, 'Ready')).length, { interval: 20 }).toBeGreaterThan(10);
      }
    }),
  );
  const untilServed = (more: number, now = answers.length) =>
    expect.poll(() => answers.length).toBeGreaterThan(now + more);
  await expect.poll(async () => (await namesOn(leaving, 'Allocated')).length).toBeGreaterThan(2);

  expect(await leaving.run(['drain'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/being drained: \d+ servers in use/),
  });
  const matches = await namesOn(leaving, 'Allocated');
  await untilServed(40);
  isLoaded = false;
  await load;
  expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
  const stored = (await Promise.all(machines.map((machine) => namesOn(machine, 'Allocated')))).flat();
  expect(stored.sort()).toEqual(answers.map(({ body }) => body.gameServerName).sort());

  await leaving.restart();
  expect([await namesOn(leaving, 'Allocated'), await namesOn(leaving, 'Ready')]).toEqual([matches, ['lone']]);
  const refused = await leaving.allocate({ gameServerSelectors: [{ matchLabels: { lone: 'yes' } }] });
  expect(refused).toMatchObject({ status: 429, body: { message: expect.stringContaining('drained') } });
  const seat = await leaving.allocate({ gameServerSelectors: [{ matchLabels: HARBOR, gameServerState: 'ALLOCATED' }] });
  expect(matches).toContain(seat.body.gameServerName);
  expect((await leaving.run(['doctor'])).stdout).toMatch(/warning +builds: the machine is drained/);
  expect(await leaving.run(['drain', '--timeout', '1ms'])).toMatchObject({ code: 8 });
  expect(await leaving.run(['drain', 'no-such-node'])).toMatchObject({ code: 4 });

  const waiting = leaving.spawn(['drain', '--wait']);
  onTestFinished(() => void waiting.child.kill());
  await expect.poll(() => waiting.output.stdout).toContain('in use');
  // A game that gives its server back starts no new match either.
  for (const name of matches) {
    await leaving.store.patch(
      GAME_SERVERS,
      { namespace: 'default', name },
      { type: 'merge', body: { status: { state: 'Ready' } } },
    );
  }
  expect((await leaving.allocate('harbor')).status).toBe(429);
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/the machine is drained\n$/) });

  expect(await leaving.run(['uncordon'])).toMatchObject({ code: 0 });
  expect((await leaving.allocate({ gameServerSelectors: [{ matchLabels: { lone: 'yes' } }] })).status).toBe(200);
  await expect.poll(async () => (await leaving.allocate('harbor')).status).toBe(200);
});
