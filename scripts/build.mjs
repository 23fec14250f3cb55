// Bundles each program into dist/. Every output sits directly in that folder, so programs find one another by name.
import { chmod, rm } from 'node:fs/promises';
import { build } from 'esbuild';

const common = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', logLevel: 'warning' };

await rm('dist', { recursive: true, force: true });
await build({
  ...common,
  entryPoints: {
    regatta: 'src/main/regatta.ts',
  },
  format: 'esm',
  // Each command loads only its own code.
  splitting: true,
  external: ['libsql'],
  // The CommonJS libraries in the bundle require Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
});
await chmod('dist/regatta.js', 0o755);
