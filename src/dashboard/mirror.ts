import { messageOf } from '../domain/errors.ts';
import type { Kind } from '../domain/objects/kind.ts';
import type { KubeObject } from '../domain/objects/meta.ts';
import { systemClock } from '../ports/clock.ts';
import type { Query, Store } from '../ports/store.ts';
import { Cache } from '../reconcile/cache.ts';
import { warn } from '../terminal/output.ts';

/** A cache that tells the page, rather than a log, why it has fallen behind. */
export class Mirror<T extends KubeObject> extends Cache<T> {
  readonly #latest: { error?: unknown };

  constructor(kind: Kind<T>, store: Store, query: Query, trim?: (object: T) => T) {
    const latest: { error?: unknown } = {};
    const keep = ({ err }: { err?: unknown }) => {
      latest.error = err;
    };
    const error = ({ err }: { err?: unknown }, message: string) => warn(`${message}: ${messageOf(err)}`);
    super(kind, { store, clock: systemClock, trim, log: { debug: keep, info: keep, warn: keep, error } }, query);
    this.#latest = latest;
  }

  get problem(): string | undefined {
    if (this.isFresh) this.#latest.error = undefined;
    return this.#latest.error ? messageOf(this.#latest.error) : undefined;
  }
}
