import { expect, onTestFinished, test } from 'vitest';
import { startMockApi } from '../../../test/support/mock-api.ts';
import { aGameServer } from '../../../test/support/objects.ts';
import { KubeClient } from '../kubernetes/client.ts';
import { lastOutputOfPods } from './logs.ts';

async function start(answer) {
  const api = await startMockApi(answer);
  const client = new KubeClient(api.options);
  onTestFinished(() => client.close());
  const server = aGameServer({ name: 'harbor-1', spec: { container: 'game' } });
  return { api, read: (signal) => lastOutputOfPods(client)(server, signal) };
}

test("of long output, the very end of the game container's is kept", async () => {
  const { api, read } = await start(({ reply }) => reply(200, `${'x'.repeat(500_000)}\nlast words\n`));
  const text = await read(new AbortController().signal);
  expect([text.length, text.slice(-11)]).toEqual([16 * 1024, 'last words\n']);
  expect(api.calls).toMatchObject([
    { path: '/api/v1/namespaces/default/pods/harbor-1/log', query: { container: 'game', tailLines: '100' } },
  ]);
});

test.each([
  { when: 'before its answer', answer: () => {} },
  { when: 'halfway', answer: ({ response }) => response.write('some') },
  { when: 'by being told to come back later', answer: ({ reply }) => reply(429, '', { 'retry-after': '20' }) },
])('a read that stalls $when ends with its signal', async ({ answer }) => {
  const { read } = await start(answer);
  await expect(read(AbortSignal.timeout(200))).rejects.toThrow();
});
