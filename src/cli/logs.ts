import { pipeline } from 'node:stream/promises';
import { objectPath } from '../adapters/kubernetes/paths.ts';
import { ignoring, messageOf } from '../domain/errors.ts';
import { defineKind, GAME_SERVERS } from '../domain/kinds.ts';
import { withConnection } from './connection.ts';
import { Failure } from './failure.ts';
import type { ConnectionOptions } from './options.ts';
import { parseName } from './targets.ts';
import { endWithReader } from './terminal.ts';

interface LogsOptions extends ConnectionOptions {
  readonly follow?: boolean;
  readonly tail?: number;
}

const PODS = defineKind('', 'Pod');

export async function logs(words: readonly string[], options: LogsOptions): Promise<void> {
  const name = parseName(words, GAME_SERVERS);
  await withConnection(options, async ({ client, store, namespace }) => {
    // Output can outlive its server. While that exists, it says which of a Pod's containers is the game.
    const server = await store.get(GAME_SERVERS, { namespace, name }).catch(ignoring('NotFound'));
    const output = await client.stream({
      path: objectPath(PODS, { namespace, name }, 'log'),
      query: { container: server?.spec.container, follow: options.follow, tailLines: options.tail },
      accept: '*/*',
    });
    endWithReader();
    await pipeline(output, process.stdout, { end: false }).catch((error) => {
      throw new Failure('unreachable', `the connection broke before the log ended (${messageOf(error)})`);
    });
  });
}
