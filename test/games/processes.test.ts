// Debian's games as they come, from the manifests in examples/.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FAILURES } from '../../src/domain/kinds.ts';
import { findServer, stateOf, untilReady, untilState } from '../support/games.ts';
import { startRegatta } from '../support/regatta.ts';
import { askOpenArena, askTeeworlds, example } from './queries.ts';

let regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'process' });
});
afterAll(() => regatta.close());

async function allocate(fleet, annotations = {}) {
  const gameServerSelectors = [{ matchLabels: { 'agones.dev/fleet': fleet } }];
  const { body } = await regatta.allocate({ gameServerSelectors, metadata: { annotations } });
  return { name: body.gameServerName, at: [body.address, body.ports[0].port] };
}

test('Teeworlds answers a query once allocated', async () => {
  expect(await regatta.run(['apply', '-f', 'examples/teeworlds.yaml'])).toMatchObject({ code: 0, stderr: '' });
  await untilReady(regatta, 'teeworlds', 2);
  const { name, at } = await allocate('teeworlds');
  expect(await askTeeworlds(...at)).toMatchObject({ name, map: 'dm1' });
});

test('OpenArena with a bot in it outlasts its no-show time, and without one is ended and replaced', async () => {
  const fleet = example('openarena');
  fleet.spec.template.spec.template.spec.containers[0].args.unshift('+set', 'rconPassword', 'test');
  expect(await regatta.run(['apply', '-f', regatta.file(fleet)])).toMatchObject({ code: 0, stderr: '' });
  await untilReady(regatta, 'openarena', 2);

  // The match with the bot begins first, so its time has passed once that of the other has.
  const noShow = { 'regatta.dev/no-show': '10s' };
  const played = await allocate('openarena', noShow);
  expect(await askOpenArena(...played.at)).toMatch(/^statusResponse.*mapname\\oa_dm1/s);
  await askOpenArena(...played.at, 'rcon test addbot Sarge 1');
  const empty = await allocate('openarena', noShow);

  await untilState(regatta, empty.name, 'gone');
  expect((await regatta.store.list(FAILURES)).items.map(({ spec }) => spec.limit)).toEqual(['no-show']);
  await untilReady(regatta, 'openarena', 1);
  expect(await stateOf(regatta, played.name)).toBe('Allocated');
  expect((await findServer(regatta, played.name)).status.counters['observed-players'].count).toBe(1);
  expect(await askOpenArena(...played.at)).toContain('Sarge');
});
