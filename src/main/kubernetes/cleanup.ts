import { PLAN_CONFIG_MAP } from '../../adapters/cluster-certificates/plan.ts';
import { KubeClient } from '../../adapters/kubernetes/client.ts';
import { inClusterOptions } from '../../adapters/kubernetes/in-cluster.ts';
import { KubernetesStore } from '../../adapters/kubernetes/store.ts';
import { ignoring } from '../../domain/errors.ts';
import { AUTOSCALERS, CONFIG_MAPS, FLEETS, GAME_SERVERS, POLICIES, SECRETS, SETS } from '../../domain/kinds.ts';
import type { Kind } from '../../domain/objects/kind.ts';
import { isDeleting, type ObjectRef } from '../../domain/objects/meta.ts';
import { sleep } from '../../ports/clock.ts';
import type { Store } from '../../ports/store.ts';
import type { RoleContext } from './role.ts';

/** Owners come first, so that nothing replaces what is deleted. */
const KINDS: readonly Kind[] = [POLICIES, AUTOSCALERS, FLEETS, SETS, GAME_SERVERS];

/** Deletes every object of Regatta's kinds, and waits until the controller has ended their Pods. */
async function deleteGames(store: Store, { clock, log, stopping }: RoleContext<object>): Promise<void> {
  for (;;) {
    stopping.throwIfAborted();
    let remaining = 0;
    for (const kind of KINDS) {
      // An uninstall that was interrupted may have removed the kind already.
      const items = (await store.list(kind).catch(ignoring('NotFound')))?.items ?? [];
      remaining += items.length;
      const doomed = items.filter((object) => !isDeleting(object));
      await Promise.all(doomed.map(({ metadata }) => store.delete(kind, metadata).catch(ignoring('NotFound'))));
    }
    if (remaining === 0) return;
    log.info({ remaining }, 'waiting for objects to go');
    await sleep(clock, 1000, stopping);
  }
}

export async function runCleanup(context: RoleContext<{ secrets: readonly ObjectRef[] }>): Promise<void> {
  const { namespace, secrets } = context.settings;
  const store = new KubernetesStore(new KubeClient(inClusterOptions()));
  // Without its plan, the controller makes no Secret again.
  await store.delete(CONFIG_MAPS, { namespace, name: PLAN_CONFIG_MAP }).catch(ignoring('NotFound'));
  await deleteGames(store, context);
  for (const ref of secrets) await store.delete(SECRETS, ref).catch(ignoring('NotFound'));
}
