import { once } from 'node:events';
import { createServer } from 'node:net';
import { messageOf } from '../../domain/errors.ts';
import { toHostPort } from '../../domain/helpers/host-port.ts';
import { Failure } from '../../terminal/failure.ts';

export const isWildcard = (host: string): boolean => /^[0.:]+$/.test(host);

/** Where this machine reaches a listener. */
export function toLocalUrl(host: string, port: number, scheme = 'https'): string {
  const local = isWildcard(host) ? '127.0.0.1' : host;
  return `${scheme}://${toHostPort(local, port)}`;
}

async function bindFault(host: string, port: number): Promise<NodeJS.ErrnoException | undefined> {
  const probe = createServer((connection) => connection.destroy()).listen(port, host);
  try {
    await once(probe, 'listening');
    await new Promise((closed) => probe.close(closed));
  } catch (error) {
    return error as NodeJS.ErrnoException;
  }
}

/**
 * The port to listen on, learnt before anything is changed. For "any free port" it prefers the last one, which copies
 * of the kubeconfig and matchmakers still name.
 */
export async function choosePort(flag: string, host: string, wanted: number, last = 0): Promise<number> {
  if (wanted === 0 && last !== 0 && !(await bindFault(host, last))) return last;
  const fault = await bindFault(host, wanted);
  if (!fault) return wanted;
  const problems: Record<string, string> = {
    EADDRINUSE: `port ${wanted} is in use on ${host}. Choose another with ${flag}, or 0 for any free port`,
    EACCES: `this user may not listen on port ${wanted}. Choose another with ${flag}`,
    EADDRNOTAVAIL: `--listen ${host} is not an address of this machine`,
  };
  throw new Failure('failed', problems[fault.code ?? ''] ?? `cannot listen on ${host}: ${messageOf(fault)}`);
}
