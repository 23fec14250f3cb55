import { expect, test } from 'vitest';
import { askGame, statesOf, untilReady } from './games.ts';
import { GAMES, kubectl, run } from './installation.ts';

const MANIFEST = 'examples/containers/fleet.yaml';

/** The node must have the image that the tests of containers built and ran on one machine. */
export function describeExample(): void {
  test.runIf(process.env.REGATTA_TEST_HAS_EXAMPLE)(
    "the container guide's image and manifest run here too",
    async () => {
      const regatta = (...args) =>
        run(process.execPath, ['dist/regatta.js', ...args, '-n', GAMES, '--kubeconfig', process.env.KUBECONFIG]);
      await regatta('apply', '-f', MANIFEST);
      await untilReady('agones.dev/fleet=wharf', 2);
      const [, address, port] = /allocated at (\S+):(\d+)/.exec(await regatta('allocate', 'wharf'));
      const match = { address, ports: [{ port: Number(port) }] };
      expect(await askGame(match, 'hello')).toBe('Welcome to the wharf, you said: hello\n');

      await askGame(match, 'EXIT');
      await expect.poll(() => statesOf('agones.dev/fleet=wharf')).toEqual(['Ready', 'Ready']);
      await kubectl('delete', '-f', MANIFEST);
    },
  );
}
