// Each test rolls the same Fleet on from the last.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { FLEETS } from '../../src/domain/kinds.ts';
import { refTo, serversOf, untilReady } from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';
import { aGame } from './engine.ts';
import { IMAGE } from './make-image.ts';
import { LOGIN, REGISTRY, startRegistry } from './registry.ts';

let regatta: Regatta;
let registry;

const fleetOf = (image: string) => {
  const server = aGame({ game: { image }, pod: { imagePullSecrets: [{ name: 'login' }] }, health: { disabled: true } });
  return aFleet({ replicas: 3, server, strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 3 } } });
};

const loginWith = (password: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login' },
  type: 'kubernetes.io/dockerconfigjson',
  stringData: { '.dockerconfigjson': JSON.stringify({ auths: { [REGISTRY]: { ...LOGIN, password } } }) },
});

async function apply(manifest: object) {
  expect(await regatta.run(['apply', '-f', regatta.file(manifest)])).toMatchObject({ code: 0 });
}

const whyFailing = async () =>
  (await regatta.store.get(FLEETS, refTo('harbor'))).status.conditions?.find(
    ({ type, status }) => type === 'BuildFailing' && status === 'True',
  )?.message;

const readyImages = async () =>
  (await serversOf(regatta, 'harbor'))
    .filter(({ status }) => status.state === 'Ready')
    .map(({ spec }) => spec.template.spec.containers[0].image);

beforeAll(async () => {
  registry = await startRegistry();
  regatta = await startRegatta({ runtime: 'container', files: [loginWith(LOGIN.password), fleetOf(IMAGE)] });
});
afterAll(async () => {
  registry.close();
  await regatta.close();
});

const PULLED = Array(2).fill(`${REGISTRY}/game:2`);

test('one pull serves all servers, shows its progress, and holds up no allocation', async () => {
  await untilReady(regatta, 'harbor', 3);
  let release: () => void;
  registry.held = new Promise((resolve) => {
    release = resolve;
  });
  await apply(fleetOf(`${REGISTRY}/game:2`));
  const status = regatta.spawn(['rollout', 'status', 'harbor']);
  onTestFinished(() => void status.child.kill());
  await expect.poll(() => status.output.stderr).toMatch(/Pulling image \S+game:2: .*1 layer/);
  expect(await serversOf(regatta, 'harbor')).toHaveLength(6);
  expect((await regatta.allocate('harbor')).status).toBe(200);

  release();
  expect(await status.ended).toMatchObject({ code: 0 });
  await expect.poll(readyImages).toEqual(PULLED);
  expect(registry.downloads).toBe(1);
});

test('a missing image is a failing build, and the old one keeps serving', async () => {
  await apply(fleetOf(`${REGISTRY}/game:missing`));
  await expect.poll(whyFailing).toMatch(/game:missing cannot be pulled: .*manifest unknown/);
  expect(await readyImages()).toEqual(PULLED);
});

test('so is a wrong password, which is never shown, until it is corrected', async () => {
  await apply(loginWith('hunter2'));
  await apply(fleetOf(`${REGISTRY}/next:2`));
  await expect.poll(whyFailing).toMatch(/next:2 cannot be pulled: .*(unauthorized|authentication).*password in login/);
  expect(await readyImages()).toEqual(PULLED);
  expect(`${await whyFailing()} ${regatta.up.output.stderr}`).not.toContain('hunter2');

  await apply(loginWith(LOGIN.password));
  await expect.poll(readyImages).toContain(`${REGISTRY}/next:2`);
});
