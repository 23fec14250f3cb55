// With a small heap, so that what grows with the bytes written or stored ends the process.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FLEETS } from '../../src/domain/kinds.ts';
import { refTo } from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { prepare } from '../support/prepare.ts';

const env = { NODE_OPTIONS: '--max-old-space-size=64' };

test('a large object can be rewritten without end', async () => {
  const { store } = await prepare({ files: [aFleet()], env }).start();
  for (let turn = 0; turn < 300; turn++) {
    const annotations = { notes: `${turn}`.padEnd(200_000, 'x') };
    await store.patch(FLEETS, refTo('harbor'), { type: 'merge', body: { metadata: { annotations } } });
  }
  expect((await store.get(FLEETS, refTo('harbor'))).metadata.annotations.notes).toMatch(/^299x/);
});

test('servers that fit only by sharing their template can be restarted, restored and ended', async () => {
  const replicas = 400;
  const fleet = aFleet({ replicas, server: { lists: { seats: { values: Array.from(Array(1000).keys(), String) } } } });
  fleet.spec.template.metadata.annotations = { map: 'x'.repeat(100_000) };
  const regatta = await prepare({ files: [fleet], env }).start();
  const ready = async () => (await regatta.store.get(FLEETS, refTo('harbor'))).status?.readyReplicas;
  await expect.poll(ready).toBe(replicas);

  await regatta.restart();
  expect(await regatta.allocate('harbor')).toMatchObject({ status: 200 });
  await regatta.stop();
  const file = join(regatta.folder, 'saved');
  for (const args of [
    ['backup', file],
    ['restore', file],
    ['down', '--force'],
  ]) {
    expect(await regatta.run(args, { env })).toMatchObject({ code: 0 });
  }
});
