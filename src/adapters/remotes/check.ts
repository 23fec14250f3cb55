import { randomUUID } from 'node:crypto';
import { PROBE_LABEL } from '../../domain/objects/well-known.ts';
import type { Clock } from '../../ports/clock.ts';
import type { RemoteAddress, RemoteOutcome } from '../../ports/remotes.ts';
import { GrpcRemote } from './remote.ts';

const TIMEOUT_MS = 5000;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Asks a remote allocator, once, for a server that cannot exist. A sound one answers `UnAllocated`. */
export async function checkRemote(address: RemoteAddress, namespace: string, clock: Clock): Promise<RemoteOutcome> {
  const remote = new GrpcRemote(address, clock, SILENT);
  const selectors = [{ gameServerState: 'Ready', matchLabels: { [PROBE_LABEL]: randomUUID() } }] as const;
  const call = { timeoutMs: TIMEOUT_MS, signal: new AbortController().signal };
  return remote.allocate({ namespace, scheduling: 'Packed', selectors }, call).finally(() => remote.close());
}
