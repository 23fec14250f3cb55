import { hasReason } from '../domain/errors.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import { isWorld } from '../domain/gameserver/world.ts';
import { withRestartAsked } from '../domain/gameserver/world-restart.ts';
import { FLEETS, GAME_SERVERS } from '../domain/kinds.ts';
import { isDeleting, type ObjectRef } from '../domain/objects/meta.ts';
import { RESTART_ANNOTATION, RESTARTED_AT_ANNOTATION } from '../domain/objects/well-known.ts';
import { withConnection } from '../manage/connection.ts';
import { checkNoMatchEnds } from '../manage/matches.ts';
import { fullNameOf } from '../manage/targets.ts';
import { systemClock } from '../ports/clock.ts';
import type { Store } from '../ports/store.ts';
import { Failure } from '../terminal/failure.ts';
import type { ConnectionOptions } from '../terminal/options.ts';
import { print } from '../terminal/output.ts';
import { findRolloutTarget } from './rollout-target.ts';

interface RestartOptions extends ConnectionOptions {
  readonly force?: boolean;
}

const MAX_TRIES = 20;

/** A changed template is a new build, which rolls out as any other does. */
async function restartFleet(store: Store, ref: ObjectRef): Promise<void> {
  const annotations = { [RESTARTED_AT_ANNOTATION]: new Date(systemClock.nowMs()).toISOString() };
  await store.patch(FLEETS, ref, { type: 'merge', body: { spec: { template: { metadata: { annotations } } } } });
}

export function checkIsWorld(server: GameServer): void {
  const { name } = server.metadata;
  if (isDeleting(server)) throw new Failure('failed', `the GameServer ${name} is being deleted`);
  if (isWorld(server)) return;
  const remedy = `Name its Fleet or, if it has none, annotate it with ${RESTART_ANNOTATION}: always`;
  throw new Failure('badInput', `the GameServer ${name} is not a world, so nothing starts it again. ${remedy}`);
}

/** The write is guarded by the version that was checked, so a world that was allocated since is spared. */
async function restartWorld(store: Store, ref: ObjectRef, force = false): Promise<void> {
  for (let tries = 1; ; tries++) {
    const world = await store.get(GAME_SERVERS, ref);
    checkIsWorld(world);
    if (!force) checkNoMatchEnds([world]);
    try {
      await store.update(GAME_SERVERS, withRestartAsked(world, 'A restart was asked for'));
      return;
    } catch (error) {
      if (!hasReason(error, 'Conflict') || tries === MAX_TRIES) throw error;
    }
  }
}

export async function restart(words: readonly string[], options: RestartOptions): Promise<void> {
  await withConnection(options, async (connection) => {
    const { store, namespace } = connection;
    const { kind, name } = await findRolloutTarget(connection, words);
    if (kind === GAME_SERVERS) await restartWorld(store, { namespace, name }, options.force);
    else if (options.force) throw new Failure('badInput', "--force is for a world; a Fleet's restart ends no match");
    else await restartFleet(store, { namespace, name });
    print(`${fullNameOf(kind, name)} restarted`);
  });
}
