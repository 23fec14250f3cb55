import { execFileSync, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/regatta.ts';
import { scratchFolder, startTestSidecar } from '../support/sidecar.ts';
import { hasTool } from '../support/tools.ts';

const hasLibrary = existsSync('/usr/include/libwebsockets.h') || process.env.REGATTA_TEST_ALL_TOOLS;

test.runIf(hasLibrary && hasTool('cc'))("libwebsockets, with Unreal's headers, hears of an allocation", async () => {
  const program = join(scratchFolder(), 'watch');
  execFileSync('cc', ['-o', program, join(ROOT, 'test/support/unreal-watch.c'), '-lwebsockets']);
  const { sidecar, allocate } = await startTestSidecar();
  const client = spawn(program, [`${sidecar.httpPort}`]);
  onTestFinished(() => void client.kill());
  const lines = createInterface(client.stdout)[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);

  expect(await next()).toMatchObject({ result: { status: { state: 'Scheduled' } } });
  await allocate();
  expect(await next()).toMatchObject({ result: { status: { state: 'Allocated' } } });
});
