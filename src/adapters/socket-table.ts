// The sockets of this network namespace, as Linux lists them.
import { readFile } from 'node:fs/promises';
import { ifMissing } from '../domain/errors.ts';

export interface SocketRow {
  /** An address and a port, in the table's hexadecimal. */
  readonly local: string;
  readonly remote: string;
  /** It takes connections, or packets from anyone. */
  readonly isListening: boolean;
  readonly uid: number;
  /** 0 once no process holds it, when the uid means nothing. */
  readonly inode: number;
}

export type SocketTable = 'tcp' | 'tcp6' | 'udp' | 'udp6';

export const TABLES = { TCP: ['tcp', 'tcp6'], UDP: ['udp', 'udp6'] } as const;

const LISTENING_STATE = { tcp: '0A', udp: '07' };

export const toHexPort = (port: number): string => `:${port.toString(16).toUpperCase().padStart(4, '0')}`;

/** The sockets whose own port this is. A machine without IPv6 has no table for it. */
export async function socketsOnPort(table: SocketTable, port: number): Promise<SocketRow[]> {
  const text = (await readFile(`/proc/net/${table}`, 'latin1').catch(ifMissing)) ?? '';
  const row = new RegExp(`: (\\w+${toHexPort(port)}) (\\S+) (\\w+)(?: +\\S+){3} +(\\d+) +\\S+ +(\\d+)`, 'g');
  const listening = LISTENING_STATE[table.startsWith('tcp') ? 'tcp' : 'udp'];
  return Array.from(text.matchAll(row), ([, local = '', remote = '', state, uid, inode]) => ({
    local,
    remote,
    isListening: state === listening,
    uid: Number(uid),
    inode: Number(inode),
  }));
}
