// What a game asks for while Regatta is away, and a sidecar that stops responding.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FLEETS } from '../../src/domain/kinds.ts';
import {
  aPuppet,
  findServer,
  pidsOf,
  refTo,
  startPuppet,
  stateOf,
  tell,
  untilReady,
  untilState,
} from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';

let regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'process' });
});
afterAll(() => regatta.close());

test('a server that its game took while Regatta was away is not ended, allocated or scaled down', async () => {
  await regatta.store.create(FLEETS, aFleet({ replicas: 2, server: aPuppet() }));
  const [taken, reserved] = await untilReady(regatta, 'harbor', 2);
  await regatta.stop();
  await tell(taken, 'sdk', '/allocate');
  await tell(reserved, 'sdk', '/reserve', { seconds: 0 });

  const down = await regatta.run(['down']);
  expect(down.stderr).toMatch(/is in use: its game has made it (Allocated|Reserved)/);
  expect(down.code).not.toBe(0);

  await regatta.start();
  const [answer] = await Promise.all([
    regatta.allocate('harbor'),
    regatta.store.patch(FLEETS, refTo('harbor'), { type: 'merge', body: { spec: { replicas: 0 } } }),
  ]);
  expect(answer.status).toBe(429);
  const states = [taken, reserved].map(({ metadata }) => stateOf(regatta, metadata.name));
  expect(await Promise.all(states)).toEqual(['Allocated', 'Reserved']);
});

test('a game that dies under a suspended sidecar is Unhealthy', async () => {
  const [game, sidecar] = await pidsOf(await startPuppet(regatta, 'frozen'));
  process.kill(sidecar, 'SIGSTOP');
  process.kill(game, 'SIGKILL');
  await untilState(regatta, 'frozen', 'Unhealthy');
  expect((await findServer(regatta, 'frozen')).metadata.annotations['regatta.dev/failure']).toContain('SIGKILL');
});
