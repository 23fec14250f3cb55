import type { GameServer } from '../domain/gameserver/schema.ts';
import { whyFailed } from '../domain/gameserver/state.ts';
import { FAILURES } from '../domain/kinds.ts';
import type { GameServerFailure } from '../domain/records/schema.ts';
import type { Store } from '../ports/store.ts';
import { Mirror } from './mirror.ts';

const MAX_WITNESSED = 50;

/** What is known of a failed server that is gone. */
export interface Remains {
  readonly name: string;
  readonly labels: GameServer['metadata']['labels'];
  readonly failure: Pick<GameServerFailure['spec'], 'reason' | 'nodeName' | 'failedAtMs'>;
  /** Its last state, if it failed while the dashboard ran. */
  readonly server?: GameServer;
}

/**
 * A Fleet replaces a failed server sooner than anyone could click on it. The controller's records reach back a day, but
 * are rationed, and not every user may read them. So the latest failures that were seen here are kept too.
 */
export class Failures {
  readonly #namespace: string;
  readonly #records: Mirror<GameServerFailure>;
  readonly #witnessed = new Map<string, Remains>();
  readonly #onChange: (name: string) => void;

  constructor(store: Store, namespace: string, onChange: (name: string) => void, signal: AbortSignal) {
    this.#namespace = namespace;
    this.#onChange = onChange;
    this.#records = new Mirror(FAILURES, store, { namespace });
    this.#records.onChange((before, after) => onChange((after ?? before)?.metadata.name ?? ''));
    void this.#records.start(signal);
  }

  /** Why earlier failures are missing. */
  get problem(): string | undefined {
    return this.#records.problem;
  }

  find(name: string): Remains | undefined {
    const record = this.#records.get({ namespace: this.#namespace, name });
    return this.#witnessed.get(name) ?? (record && { name, labels: record.metadata.labels, failure: record.spec });
  }

  names(): Set<string> {
    return new Set([...this.#witnessed.keys(), ...Array.from(this.#records.values(), ({ metadata }) => metadata.name)]);
  }

  witness(server: GameServer): void {
    const { name, labels } = server.metadata;
    const failure = { reason: whyFailed(server), nodeName: server.status.nodeName, failedAtMs: Date.now() };
    this.#witnessed.set(name, { name, labels, failure, server });
    const [oldest] = this.#witnessed.keys();
    if (oldest && this.#witnessed.size > MAX_WITNESSED) this.forget(oldest);
  }

  forget(name: string): void {
    if (this.#witnessed.delete(name)) this.#onChange(name);
  }
}
