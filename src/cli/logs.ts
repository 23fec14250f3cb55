import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { openPodLog } from '../adapters/pods/logs.ts';
import { hasReason, ignoring, messageOf } from '../domain/errors.ts';
import { isBeforeReady, isLive } from '../domain/gameserver/state.ts';
import { FAILURES, FLEETS, GAME_SERVERS, LOGS } from '../domain/kinds.ts';
import { FLEET_LABEL } from '../domain/objects/well-known.ts';
import { type Connection, withConnection } from './connection.ts';
import { Failure } from './failure.ts';
import type { ConnectionOptions } from './options.ts';
import { parseName } from './targets.ts';
import { endWithReader } from './terminal.ts';

interface Extent {
  readonly follow?: boolean;
  readonly tail?: number;
  readonly signal?: AbortSignal;
}

const RETRY_MS = 250;
const MAX_TRIES = 40;

function lastLines(text: string, count = Number.POSITIVE_INFINITY): string {
  const lines = text.split(/(?<=\n)/);
  return lines.slice(Math.max(0, lines.length - count)).join('');
}

/** What a game wrote: from its process or Pod, or else the lines that were kept when it failed. */
export async function openLog(connection: Connection, name: string, extent: Extent, tries = 1): Promise<Readable> {
  const { client, store, namespace } = connection;
  const { follow, tail, signal } = extent;
  const ref = { namespace, name };
  // Output can outlive its server. While that exists, it says which of a Pod's containers is the game.
  const server = await store.get(GAME_SERVERS, ref).catch(ignoring('NotFound'));
  try {
    return await openPodLog(client, ref, { container: server?.spec.container, follow, tailLines: tail }, signal);
  } catch (error) {
    // A game can be Ready a moment before its kubelet has noticed that it started.
    const isRunning = server && isLive(server) && !isBeforeReady(server.status.state);
    if (isRunning && hasReason(error, 'BadRequest') && tries < MAX_TRIES) {
      await sleep(RETRY_MS, undefined, { signal });
      return openLog(connection, name, extent, tries + 1);
    }
    // BadRequest is also what a kubelet says of a container that it has already removed.
    if (!hasReason(error, 'NotFound', 'BadRequest')) throw error;
    const kept = await store.get(LOGS, ref).catch((refusal) => {
      throw hasReason(refusal, 'Forbidden') && !server ? refusal : error;
    });
    return Readable.from(Buffer.from(lastLines(kept.spec.text, tail)), { objectMode: false });
  }
}

async function ifFleet({ store, namespace }: Connection, name: string): Promise<Failure | undefined> {
  const fleet = await store.get(FLEETS, { namespace, name }).catch(ignoring('NotFound', 'Forbidden'));
  const remedy = `"regatta get gs,gsf -l ${FLEET_LABEL}=${name} -n ${namespace}" lists its servers, and those that failed`;
  return fleet && new Failure('notFound', `${name} is a Fleet, and a log is one server's. ${remedy}`);
}

export async function logs(words: readonly string[], options: ConnectionOptions & Extent): Promise<void> {
  // What "get gsf -o name" prints will do, since a failure has its server's name.
  const name = parseName(words, GAME_SERVERS, FAILURES);
  await withConnection(options, async (connection) => {
    const output = await openLog(connection, name, options).catch(async (error) => {
      throw (hasReason(error, 'NotFound') && (await ifFleet(connection, name))) || error;
    });
    endWithReader();
    await pipeline(output, process.stdout, { end: false }).catch((error) => {
      throw new Failure('unreachable', `the connection broke before the log ended (${messageOf(error)})`);
    });
  });
}
