import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { aFleet } from '../support/objects.ts';
import { startRegatta } from '../support/regatta.ts';
import { restClient, scratchFolder } from '../support/sidecar.ts';

test('a Ready() made the moment that an allocation is answered returns the server', async () => {
  // The game only says where its sidecar is, and the test makes its calls.
  const portFile = join(scratchFolder(), 'port');
  const command = ['sh', '-c', 'echo $AGONES_SDK_HTTP_PORT > "$0.new"; mv "$0.new" "$0"; exec sleep 600', portFile];
  const server = {
    ports: [{ name: 'default', portPolicy: 'Passthrough' }],
    health: { disabled: true },
    template: { spec: { containers: [{ name: 'game', image: 'none', command }] } },
  };
  const regatta = await startRegatta({ runtime: 'process', files: [aFleet({ replicas: 1, server })] });
  onTestFinished(() => regatta.close());
  await expect.poll(() => existsSync(portFile)).toBe(true);
  const rest = restClient(Number(readFileSync(portFile, 'utf8')));
  const state = async () => (await regatta.store.list(GAME_SERVERS)).items[0].status.state;

  for (let match = 0; match < 60; match++) {
    await rest('POST /ready');
    await expect.poll(state, { interval: 2 }).toBe('Ready');
    expect((await regatta.allocate('harbor')).status).toBe(200);
  }
});
