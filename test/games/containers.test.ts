// Games without the SDK under the container runtime. They need an engine of their own, as .ci/with-engine gives.
import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { untilReady } from '../support/games.ts';
import { startRegatta } from '../support/regatta.ts';
import { askTeeworlds } from './queries.ts';
import { aTeeworldsFleet, layOutTeeworlds, TEEWORLDS_IMAGE } from './teeworlds-image.ts';

const { DOCKER_HOST } = process.env;

test('Teeworlds, as a container, answers a query once allocated', async () => {
  expect(DOCKER_HOST, 'run this under .ci/with-engine').toBeDefined();
  const archive = execFileSync('tar', ['-c', '-C', layOutTeeworlds(), '.'], { maxBuffer: 256 << 20 });
  execFileSync('podman', ['--url', DOCKER_HOST, 'import', '--quiet', '-', TEEWORLDS_IMAGE], { input: archive });
  const regatta = await startRegatta({ runtime: 'container', files: [aTeeworldsFleet()] });
  onTestFinished(() => regatta.close());
  await untilReady(regatta, 'teeworlds', 2);
  const { gameServerName, address, ports } = (await regatta.allocate('teeworlds')).body;
  expect(await askTeeworlds(address, ports[0].port)).toMatchObject({ name: gameServerName });
});
