// The programs of the Helm chart's Pods. Each loads only its own code.
import { messageOf } from '../../domain/errors.ts';
import { entryOf } from '../../domain/helpers/maps.ts';
import { runRole } from '../kubernetes/role.ts';

const ROLES = {
  controller: async () => runRole('controller', (await import('../kubernetes/controller.ts')).runController),
  extensions: async () => runRole('extensions', (await import('../kubernetes/extensions.ts')).runExtensions),
  allocator: async () => runRole('allocator', (await import('../kubernetes/allocator.ts')).runAllocator),
  ping: async () => runRole('ping', (await import('../kubernetes/ping.ts')).runPing),
  cleanup: async () => runRole('cleanup', (await import('../kubernetes/cleanup.ts')).runCleanup),
  'keep-secrets': async () => runRole('keep-secrets', (await import('../kubernetes/keep-secrets.ts')).runKeepSecrets),
};

try {
  const run = entryOf(ROLES, process.argv[2] ?? '');
  if (!run) throw new Error(`name one of these roles: ${Object.keys(ROLES).join(', ')}`);
  process.exit(await run());
} catch (error) {
  console.error(messageOf(error));
  process.exit(2);
}
