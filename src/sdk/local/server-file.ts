import { readFile, stat } from 'node:fs/promises';
import * as z from 'zod';
import { messageOf, RegattaError } from '../../domain/errors.ts';
import { type GameServer, gameServerSpec, gameServerStatus } from '../../domain/gameserver/schema.ts';
import { GAME_SERVERS } from '../../domain/kinds.ts';
import { stringMap, timestamp } from '../../domain/objects/schema.ts';
import type { Log } from '../../ports/log.ts';
import { parseYamlDocuments } from '../../wire/yaml.ts';

const MAX_FILE_BYTES = 3 * 1024 * 1024;

/** Only what the SDK shows is checked, so both a bare `status` and the output of `kubectl get` will do. */
const serverFile = z.looseObject({
  kind: z.literal(GAME_SERVERS.kind).optional(),
  metadata: z
    .looseObject({
      name: z.string().optional(),
      namespace: z.string().optional(),
      uid: z.string().optional(),
      resourceVersion: z.string().optional(),
      generation: z.int().optional(),
      creationTimestamp: timestamp.nullish(),
      deletionTimestamp: timestamp.optional(),
      labels: stringMap.nullish(),
      annotations: stringMap.nullish(),
    })
    .nullish(),
  spec: z.looseObject({ health: gameServerSpec.shape.health }).nullish(),
  status: gameServerStatus.partial().nullish(),
});

function parseServer(text: string): GameServer {
  const [document, ...others] = parseYamlDocuments(text);
  if (!document || others.length > 0) throw new Error('it must hold exactly one GameServer');
  const { data, error } = serverFile.safeParse(document.value);
  if (!data) {
    const faults = error.issues.map(({ path, message }) => {
      const field = z.core.toDotPath(path);
      return `line ${document.lineOf(field)}: ${field && `${field}: `}${message}`;
    });
    throw new Error(faults.join('; '));
  }
  // No field is defaulted: the SDK shows one that is missing as empty.
  const { apiVersion, kind } = GAME_SERVERS;
  return {
    apiVersion,
    kind,
    metadata: data.metadata ?? {},
    spec: { template: { spec: { containers: [] } }, ...data.spec },
    status: data.status ?? {},
  } as GameServer;
}

export async function readServerFile(path: string, log: Log): Promise<GameServer> {
  try {
    if ((await stat(path)).size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    const server = parseServer(await readFile(path, 'utf8'));
    for (const field of ['ports', 'counters', 'lists', 'players'] as const) {
      if (!server.spec[field] || server.status[field]) continue;
      log.warn({ path }, `The file has spec.${field} but no status.${field}, which is what the SDK shows`);
    }
    return server;
  } catch (cause) {
    throw new RegattaError('BadRequest', `cannot use ${path}: ${messageOf(cause)}`, { cause });
  }
}
