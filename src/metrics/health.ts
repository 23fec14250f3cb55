import type { Catalog } from './catalog.ts';

/** The conditions of being ready. */
export class Health {
  readonly #checks = new Map<string, () => boolean>();

  constructor(catalog: Catalog) {
    catalog.gauge('agones_healthcheck_status', '0 if a readiness check passes, and 1 if it fails.', (give) => {
      for (const [check, passes] of this.#checks) give(Number(!passes()), { check });
    });
  }

  /** Replaces any check of the same name. */
  set(name: string, passes: () => boolean): void {
    this.#checks.set(name, passes);
  }

  failing(): string[] {
    return [...this.#checks].filter(([, passes]) => !passes()).map(([name]) => name);
  }
}
