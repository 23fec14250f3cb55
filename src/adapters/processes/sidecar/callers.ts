// Who is calling a game's SDK. Its ports are on the machine's loopback, which every local user and game can reach.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { CheckCaller, Connection } from '../../../ports/sdk-callers.ts';
import { type SocketRow, type SocketTable, socketsOnPort, toHexPort } from '../../socket-table.ts';
import type { Launch } from '../launch.ts';
import { RUN_VARIABLE } from '../leftovers.ts';
import { processTable } from '../process-table.ts';

/** How the tables write each loopback address. Java, for one, reaches IPv4 through an IPv6 socket. */
const LOOPBACK: Readonly<Record<string, readonly (readonly [SocketTable, string])[]>> = {
  '127.0.0.1': [
    ['tcp', '0100007F'],
    ['tcp6', '0000000000000000FFFF00000100007F'],
  ],
  '::1': [['tcp6', '00000000000000000000000001000000']],
};

async function findOtherEnd(connection: Connection): Promise<SocketRow | undefined> {
  const { remoteAddress = '', remotePort = 0, localPort = 0 } = connection;
  for (const [table, address] of LOOPBACK[remoteAddress] ?? []) {
    const [theirs, ours] = [remotePort, localPort].map((port) => address + toHexPort(port));
    const rows = await socketsOnPort(table, remotePort);
    const found = rows.find(({ local, remote }) => local === theirs && remote === ours);
    if (found) return found;
  }
}

/** Processes end, and close files, while they are looked at. */
function unlessGone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

const entriesOf = (folder: string) => unlessGone(() => readdirSync(folder).map((name) => `${folder}/${name}`));

const holds = (pid: number, inode: number) =>
  entriesOf(`/proc/${pid}/fd`).some((fd) => unlessGone(() => [readlinkSync(fd)]).includes(`socket:[${inode}]`));

const isHeldBelow = (pid: number, inode: number): boolean =>
  entriesOf(`/proc/${pid}/task`)
    .flatMap((task) => unlessGone(() => readFileSync(`${task}/children`, 'utf8').match(/\d+/g) ?? []))
    .some((child) => holds(Number(child), inode) || isHeldBelow(Number(child), inode));

/** Serves the game's users, Regatta's and root, but no other game. Only Linux says who is calling. */
export function callerCheckFor({ programs, record }: Launch): CheckCaller | undefined {
  if (process.platform !== 'linux') return undefined;
  const users = new Set([0, process.getuid?.(), ...programs.map(({ user }) => user?.uid)]);

  return async (connection) => {
    // A table that changes while it is read can skip a row.
    const socket = (await findOtherEnd(connection)) ?? (await findOtherEnd(connection));
    if (!socket?.inode) {
      return { isStranger: false, why: 'the caller is not known. Call localhost, and wait for the answer' };
    }
    if (!users.has(socket.uid)) return { isStranger: true, why: `user ${socket.uid} does not run this game` };
    // Nearly every call is the game's own, which spares a search of the whole machine.
    if (isHeldBelow(process.pid, socket.inode)) return undefined;
    const others = (await processTable.marks(RUN_VARIABLE)).filter(({ mark }) => mark !== record.runId);
    if (!others.some(({ pid }) => holds(pid, socket.inode))) return undefined;
    return {
      isStranger: true,
      why: "this is another game's SDK. Call the ports in AGONES_SDK_HTTP_PORT and AGONES_SDK_GRPC_PORT",
    };
  };
}
