// The allocator service, in front of a stand-in for a store that makes only so many writes a second, as a Kubernetes
// API server does. overload.mjs bundles and forks this.
import { startAllocatorService } from '../src/doors/allocator-service/service.ts';

const perSecond = Number(process.argv[2]);
let freeAtMs = 0;
let served = 0;

function allocate() {
  freeAtMs = Math.max(freeAtMs, performance.now()) + 1000 / perSecond;
  const server = { gameServerName: `server-${served++}`, metadata: {} };
  const outcome = { is: 'Allocated', server, warnings: [] };
  return new Promise((resolve) => setTimeout(resolve, freeAtMs - performance.now(), outcome));
}

const { port } = await startAllocatorService({ allocator: { allocate }, host: '127.0.0.1', port: 0, log: console });
process.on('message', () => process.send(process.resourceUsage().maxRSS / 1024));
process.on('disconnect', () => process.exit());
process.send(port);
