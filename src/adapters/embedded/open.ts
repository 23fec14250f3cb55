import { setMaxListeners } from 'node:events';
import { CLAIMS, NAMESPACES, STORED_KINDS } from '../../domain/kinds.ts';
import type { Clock } from '../../ports/clock.ts';
import type { Log } from '../../ports/log.ts';
import { Collector } from './collector.ts';
import type { Opening } from './database.ts';
import { expireEvents } from './event-expiry.ts';
import { openSqliteJournal } from './sqlite-journal.ts';
import { type EmbeddedSetup, EmbeddedStore } from './store.ts';

const KINDS = [...STORED_KINDS, CLAIMS];

/** A store over any journal, with the Namespace `default` and its housekeeping, which ends when it is closed. */
export async function startEmbeddedStore(setup: Omit<EmbeddedSetup, 'kinds'>): Promise<EmbeddedStore> {
  const { clock, log, random, journal, contents } = setup;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const close = () => {
    closing.abort();
    return journal.close();
  };
  const commit = journal.commit.bind(journal);
  const store = new EmbeddedStore({ clock, log, random, contents, kinds: KINDS, journal: { commit, close } });
  if (!store.peek(NAMESPACES, { name: 'default' })) {
    await store.create(NAMESPACES, { apiVersion: 'v1', kind: NAMESPACES.kind, metadata: { name: 'default' } });
  }
  const housekeeping = { store, kinds: KINDS, clock, log, signal: closing.signal };
  new Collector(housekeeping).start();
  void expireEvents(housekeeping);
  return store;
}

/** Rejects with `Conflict` if another process has the file open, and with `Invalid` if it is damaged or too new. */
export async function openEmbeddedStore(setup: Opening & { workerFile: string; clock: Clock; log: Log }) {
  const { file, workerFile, acceptsLoss, clock, log } = setup;
  return startEmbeddedStore({ ...(await openSqliteJournal(file, workerFile, acceptsLoss)), clock, log });
}
