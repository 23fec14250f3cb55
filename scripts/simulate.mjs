// Bundled, the simulation runs several times as fast as under the test runner.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const bundle = new URL('../build/simulation.mjs', import.meta.url);
await build({
  entryPoints: [fileURLToPath(new URL('../test/simulation/main.ts', import.meta.url))],
  outfile: fileURLToPath(bundle),
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  packages: 'external',
});
await import(bundle);
