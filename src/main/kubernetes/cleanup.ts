import { KubeClient } from '../../adapters/kubernetes/client.ts';
import { inClusterOptions } from '../../adapters/kubernetes/in-cluster.ts';
import { KubernetesStore } from '../../adapters/kubernetes/store.ts';
import { ignoring } from '../../domain/errors.ts';
import { AUTOSCALERS, FLEETS, GAME_SERVERS, POLICIES, SETS } from '../../domain/kinds.ts';
import type { Kind } from '../../domain/objects/kind.ts';
import { isDeleting } from '../../domain/objects/meta.ts';
import { sleep } from '../../ports/clock.ts';
import type { RoleContext } from './role.ts';

/** Owners come first, so that nothing replaces what is deleted. */
const KINDS: readonly Kind[] = [POLICIES, AUTOSCALERS, FLEETS, SETS, GAME_SERVERS];

/** Deletes every object of Regatta's kinds, and waits until the controller has ended their Pods. */
export async function runCleanup({ clock, log, stopping }: RoleContext<object>): Promise<void> {
  const store = new KubernetesStore(new KubeClient(inClusterOptions()));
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
