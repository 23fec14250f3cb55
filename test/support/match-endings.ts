// Plays many matches, which end in every way that needs no real game, and checks what their receiver hears.
import { expect } from 'vitest';
import { ignoring } from '../../src/domain/errors.ts';
import { GAME_SERVERS } from '../../src/domain/kinds.ts';

const limit = (name) => ({ annotations: { [`regatta.dev/${name}`]: '300ms' } });
const becomes = (state) => ({ status: { state } });

/** By the cause that its event must give: what the allocation sets, or what is then written to the server. */
export const ENDINGS = {
  shutdown: { patch: becomes('Shutdown') },
  released: { patch: becomes('Ready') },
  failed: { patch: becomes('Unhealthy') },
  deleted: { isDeleted: true },
  'max-duration': limit('max-duration'),
  'no-show': limit('no-show'),
  idle: limit('idle'),
};

/** Calls until it gets an answer, which may take a restart. */
export const insist = (call) =>
  expect.poll(() => call().then(() => true), { interval: 50, timeout: 120_000 }).toBe(true);

/**
 * `allocate(match, metadata)` resolves with the server's name, or rejects; it must send the match as its key. `store()`
 * gives the admin's store. Resolves with the cause that each match must be reported with.
 */
export async function playMatches({ count, causes, atOnce, namespace, allocate, store, onMatch = () => {} }) {
  const played = new Map();
  const play = async (index) => {
    const [match, cause] = [`m${index}`, causes[index % causes.length]];
    const { annotations, patch, isDeleted } = ENDINGS[cause];
    played.set(match, cause);
    let name;
    await insist(async () => {
      name = await allocate(match, { labels: { match }, annotations });
    });
    await insist(async () => {
      if (annotations) return;
      const ref = { namespace, name };
      const server = await store().get(GAME_SERVERS, ref).catch(ignoring('NotFound'));
      // An earlier try may have landed, and the server have gone on to another match.
      if (server?.metadata.labels.match !== match || server.status.state !== 'Allocated') return;
      const { resourceVersion } = server.metadata;
      if (isDeleted) await store().delete(GAME_SERVERS, ref, { resourceVersion });
      else await store().patch(GAME_SERVERS, ref, { type: 'merge', body: { ...patch, metadata: { resourceVersion } } });
    });
    await onMatch(index);
  };
  let next = 0;
  const player = async () => {
    while (next < count) await play(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, player));
  return played;
}

/** Each match is reported with its cause, and however often it is, under an id that is its alone. */
export async function expectReported(receiver, played) {
  await expect.poll(() => [...played.keys()].filter((match) => receiver.about(match).length === 0)).toEqual([]);
  const matchesById = new Map();
  for (const { id, data } of receiver.events) {
    expect([data.labels.match, data.cause]).toEqual([data.labels.match, played.get(data.labels.match)]);
    expect(matchesById.get(id) ?? data.labels.match).toBe(data.labels.match);
    matchesById.set(id, data.labels.match);
  }
  return matchesById;
}

/** Of every ten posts, it refuses three, and takes two without saying so. */
export function beOftenDown(receiver) {
  let posts = 0;
  receiver.mood = () => ['refuses', 'refuses', 'refuses', 'hangsUp', 'hangsUp'][posts++ % 10] ?? 'takes';
}
