import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ProcessStarter } from '../../src/adapters/processes/starter.ts';
import { SimulatedRuntime } from '../../src/adapters/simulated/runtime.ts';
import { runtimeContract } from '../contracts/runtime.ts';
import { openMachine } from '../support/machine.ts';
import { ROOT } from '../support/regatta.ts';
import { memoryStore } from '../support/store.ts';

runtimeContract(
  'simulated games',
  async () => {
    const store = await memoryStore();
    onTestFinished(() => store.close());
    return { store, create: () => new SimulatedRuntime({ store, address: '127.0.0.1' }) };
  },
  { runsGames: false },
);

const sidecarFile = join(ROOT, 'dist/process-sidecar.cjs');

runtimeContract('processes', async () => ({
  ...(await openMachine('process', (options) => new ProcessStarter({ ...options, sidecarFile }))),
  nodeWith: (args) => ({ image: 'unused', command: [process.execPath], args }),
}));
