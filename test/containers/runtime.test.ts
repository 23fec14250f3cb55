import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ContainerStarter } from '../../src/adapters/containers/starter.ts';
import { runtimeContract } from '../contracts/runtime.ts';
import { logsOf, sendPacket, stateOf, untilReady } from '../support/games.ts';
import { openMachine } from '../support/machine.ts';
import { ROOT, startRegatta } from '../support/regatta.ts';
import { run } from './engine.ts';
import { IMAGE } from './make-image.ts';

const programsFolder = join(ROOT, 'dist');

runtimeContract('containers', async () => ({
  ...(await openMachine('container', (options) => new ContainerStarter({ ...options, programsFolder }))),
  nodeWith: (args) => ({ image: IMAGE, command: ['node'], args }),
}));

test("the guide's image and manifest run, and a match that ends is replaced", async () => {
  // The Kubernetes tests run this same archive.
  await run('.ci/build-example', 'build/example.tar');
  const regatta = await startRegatta({ runtime: 'container', files: ['examples/containers/fleet.yaml'] });
  onTestFinished(() => regatta.close());
  await untilReady(regatta, 'wharf', 2);
  const { gameServerName, ports } = (await regatta.allocate('wharf')).body;
  expect(await sendPacket(ports[0].port, 'hello')).toBe('Welcome to the wharf, you said: hello\n');

  await sendPacket(ports[0].port, 'EXIT');
  await expect.poll(() => stateOf(regatta, gameServerName)).toBe('gone');
  expect(await logsOf(regatta, gameServerName)).toContain('A player said "EXIT"');
  await untilReady(regatta, 'wharf', 2);
});
