// A runtime of one machine on its own, with a real API for its sidecars and no controller.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { MachineRuntime } from '../../src/adapters/machine/runtime.ts';
import { gamesOf } from '../../src/data-folder/games.ts';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';
import { systemClock as clock } from '../../src/ports/clock.ts';
import { startApi } from './api.ts';
import { testLog as log } from './log.ts';

/** For `runtimeContract`. */
export async function openMachine(runtime: 'process' | 'container', starterWith) {
  const { store, server, ca, tokenOf: issueToken } = await startApi();
  const dataDir = mkdtempSync(join(tmpdir(), 'regatta-machine-'));
  onTestFinished(async () => {
    await gamesOf(dataDir, log, runtime).endAll();
    rmSync(dataDir, { recursive: true, maxRetries: 5 });
  }, 120_000);
  const api = { url: `https://127.0.0.1:${server.port}`, ca };
  const options = { store, dataDir, address: '127.0.0.1', api, issueToken, clock, log };
  return {
    store,
    create: () => new MachineRuntime(starterWith(options), options),
    save: (draft) => store.create(GAME_SERVERS, draft),
  };
}
