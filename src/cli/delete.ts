import { ignoring } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { ALLOCATIONS, FLEETS, GAME_SERVERS, NAMESPACES, NODES, SETS } from '../domain/kinds.ts';
import type { Kind } from '../domain/objects/kind.ts';
import type { KubeObject } from '../domain/objects/meta.ts';
import { SET_LABEL } from '../domain/objects/well-known.ts';
import { type Connection, withConnection } from '../manage/connection.ts';
import { deleteIdleServer } from '../manage/delete.ts';
import { inFleet } from '../manage/fleet-parts.ts';
import { checkNoMatchEnds } from '../manage/matches.ts';
import { findObjects, fullNameOf, parseTargets } from '../manage/targets.ts';
import type { Query, Store } from '../ports/store.ts';
import { Failure } from '../terminal/failure.ts';
import type { ConnectionOptions } from '../terminal/options.ts';
import { note, plain, print, warn } from '../terminal/output.ts';

interface DeleteOptions extends ConnectionOptions {
  readonly selector?: string;
  readonly filename?: readonly string[];
  readonly force?: boolean;
}

interface Doomed {
  readonly kind: Kind;
  readonly object: KubeObject;
}

/** The servers that end with the object. */
async function serversOf(store: Store, { kind, object }: Doomed): Promise<readonly GameServer[]> {
  if (kind === GAME_SERVERS) return [object as GameServer];
  const { namespace, name } = object.metadata;
  const query = new Map<Kind, Query>([
    [FLEETS, inFleet(object.metadata)],
    [SETS, { namespace, labels: { matchLabels: { [SET_LABEL]: name } } }],
    [NAMESPACES, { namespace: name }],
    [NODES, { fields: [{ field: 'status.nodeName', operator: '=', value: name }] }],
  ]).get(kind);
  return query ? (await store.list(GAME_SERVERS, query)).items : [];
}

async function findNamed(connection: Connection, words: readonly string[], selector?: string): Promise<Doomed[]> {
  const found = parseTargets(words, selector).map(async (target) => {
    if (!target.name && !selector)
      throw new Failure('badInput', `name the ${target.kind.plural} to delete, or pass -l`);
    return (await findObjects(connection, target, selector)).map((object) => ({ kind: target.kind, object }));
  });
  return (await Promise.all(found)).flat();
}

async function findInFiles({ store, namespace }: Connection, options: DeleteOptions): Promise<Doomed[]> {
  const { readManifests } = await import('../manage/manifests.ts');
  const manifests = await readManifests(options.filename ?? [], { namespace, isRequired: !!options.namespace });
  const found: Doomed[] = [];
  for (const { kind, object: draft } of manifests) {
    const { name } = draft.metadata;
    if (kind === ALLOCATIONS || !name) continue;
    const object = await store.get(kind, { ...draft.metadata, name }).catch(ignoring('NotFound'));
    if (object) found.push({ kind, object });
    else warn(`${fullNameOf(kind, name)} does not exist`);
  }
  return found;
}

export async function remove(words: readonly string[], options: DeleteOptions): Promise<void> {
  const { filename, selector, force } = options;
  if (words.length > 0 === Boolean(filename))
    throw new Failure('badInput', 'name what to delete, or pass -f; not both');
  await withConnection(options, async (connection) => {
    const { store } = connection;
    const doomed = await (filename ? findInFiles(connection, options) : findNamed(connection, words, selector));
    if (doomed.length === 0) return note('Nothing to delete.');
    if (!force) {
      const servers = (await Promise.all(doomed.map((each) => serversOf(store, each)))).flat();
      checkNoMatchEnds([...new Map(servers.map((server) => [server.metadata.uid, server])).values()]);
    }
    for (const { kind, object } of doomed) {
      const deletion =
        kind === GAME_SERVERS && !force
          ? deleteIdleServer(store, object as GameServer)
          : store.delete(kind, object.metadata, { uid: object.metadata.uid });
      // It may have gone with its owner, just before.
      await deletion.catch(ignoring('NotFound'));
      print(plain(`${fullNameOf(kind, object.metadata.name)} deleted`));
    }
  });
}
