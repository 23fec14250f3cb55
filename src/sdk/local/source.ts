import { unwatchFile, watchFile } from 'node:fs';
import { messageOf } from '../../domain/errors.ts';
import type { GameServer } from '../../domain/gameserver/schema.ts';
import { GAME_SERVERS } from '../../domain/kinds.ts';
import { toTimestamp } from '../../domain/objects/meta.ts';
import { applyPatch } from '../../domain/objects/patch.ts';
import type { Log } from '../../ports/log.ts';
import type { ServerSource } from '../source.ts';
import { readServerFile } from './server-file.ts';

const POLL_MS = 200;

/** The values are Agones's, since games' own tests and the SDKs' conformance tests expect them. */
export const builtInServer = (uid: string, nowMs: number): GameServer => ({
  apiVersion: GAME_SERVERS.apiVersion,
  kind: GAME_SERVERS.kind,
  metadata: {
    name: 'local',
    namespace: 'default',
    uid,
    resourceVersion: 'v1',
    generation: 1,
    creationTimestamp: toTimestamp(nowMs),
    labels: { islocal: 'true' },
    annotations: { annotation: 'true' },
  },
  spec: {
    health: { periodSeconds: 3, failureThreshold: 5, initialDelaySeconds: 10 },
    template: { spec: { containers: [] } },
  },
  status: {
    state: 'Ready',
    address: '127.0.0.1',
    ports: [{ name: 'default', port: 7777 }],
    counters: { rooms: { count: 1, capacity: 10 } },
    lists: { players: { capacity: 100, values: ['test0', 'test1', 'test2'] } },
    players: { count: 0, capacity: 0, ids: [] },
  },
});

/** A GameServer that is kept only in memory. */
export class LocalServer implements ServerSource {
  readonly #listeners: ((server: GameServer) => void)[] = [];
  current: GameServer;

  constructor(server: GameServer) {
    this.current = server;
  }

  onChange(listener: (server: GameServer) => void): void {
    this.#listeners.push(listener);
  }

  async patch(body: object): Promise<void> {
    this.replace(applyPatch(this.current, { type: 'merge', body }) as GameServer);
  }

  /** It is never behind. */
  async refresh(): Promise<void> {}

  replace(server: GameServer): void {
    this.current = server;
    for (const listener of this.#listeners) listener(server);
  }
}

/** Each time the file is saved it replaces the server, unless it is faulty. */
export async function openServerFile(path: string, log: Log, signal: AbortSignal): Promise<ServerSource> {
  const opening = readServerFile(path, log).then((server) => new LocalServer(server));
  let loading: Promise<unknown> = opening;
  const reload = () => {
    loading = loading
      .then(async () => (await opening).replace(await readServerFile(path, log)))
      .then(
        () => log.info({ path }, 'Reloaded the GameServer'),
        (error) => log.warn({ problem: messageOf(error) }, 'Keeping the GameServer as it was'),
      );
  };
  // Polling follows editors that save by renaming, links, and folders shared into a container; notifications do not.
  watchFile(path, { interval: POLL_MS }, reload);
  signal.addEventListener('abort', () => unwatchFile(path, reload));
  return opening;
}
