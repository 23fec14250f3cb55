import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { RegattaError } from '../domain/errors.ts';
import type { KubeObject } from '../domain/objects/meta.ts';
import type { Cancel, Clock } from '../ports/clock.ts';
import type { Listing, Store } from '../ports/store.ts';
import { JSON_TYPE } from '../wire/reply.ts';
import { queryOf } from './access.ts';
import { choiceOf, countOf } from './params.ts';
import { writeEach } from './reply.ts';
import type { Call } from './route.ts';
import { type View, viewOf } from './views.ts';

export const MAX_PAGED_LISTS = 64;
export const NEXT_PAGE_WITHIN_MS = 120_000;

export async function sendList(
  response: ServerResponse,
  view: View,
  metadata: object,
  items: readonly KubeObject[],
  clock: Clock,
): Promise<void> {
  const emptyList = JSON.stringify({ ...view.listFields, metadata, [view.itemsField]: [] });
  response.writeHead(200, { 'content-type': JSON_TYPE }).write(emptyList.slice(0, -']}'.length));
  await writeEach(response, items, (item, index) => (index ? ',' : '') + JSON.stringify(view.toItem(item)), clock);
  response.end(']}\n');
}

/** The current state, which is all that the store can list. Throws `Expired` if the client needs another. */
export async function listNow(store: Store, call: Call): Promise<Listing<KubeObject>> {
  const { kind, params } = call;
  const wanted = countOf(params, 'resourceVersion') ?? 0;
  const match = choiceOf('resourceVersionMatch', params.get('resourceVersionMatch'), ['NotOlderThan', 'Exact']);
  const listing = await store.list(kind, queryOf(call));
  const current = Number(listing.resourceVersion);
  if (match === 'Exact' ? wanted === current : wanted <= current) return listing;
  throw new RegattaError('Expired', `resource version ${wanted} is not kept (${current} is); list again without one`);
}

interface Snapshot {
  readonly selection: string;
  readonly listing: Listing<KubeObject>;
  readonly cancelExpiry: Cancel;
}

/** Serves lists. All pages of one come from one snapshot, so that a watch from its version misses nothing. */
export class Lists {
  readonly #store: Store;
  readonly #clock: Clock;
  /** Least recently read first. Objects are immutable, so a snapshot holds only references. */
  readonly #snapshots = new Map<string, Snapshot>();

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  async serve(call: Call): Promise<void> {
    const view = viewOf(call, this.#clock);
    const limit = countOf(call.params, 'limit') || Infinity;
    const selection = JSON.stringify([call.kind.kind, queryOf(call)]);
    const token = call.params.get('continue');
    const { id, start, listing } = token
      ? this.#resume(token, selection)
      : { id: randomUUID(), start: 0, listing: await listNow(this.#store, call) };

    const end = start + limit;
    const remainingItemCount = listing.items.length - end;
    this.#forget(id);
    if (remainingItemCount > 0) this.#keep(id, selection, listing);
    const metadata = {
      resourceVersion: listing.resourceVersion,
      ...(remainingItemCount > 0 && { continue: `${id}.${end}`, remainingItemCount }),
    };
    await sendList(call.response, view, metadata, listing.items.slice(start, end), this.#clock);
  }

  close(): void {
    for (const id of this.#snapshots.keys()) this.#forget(id);
  }

  #resume(token: string, selection: string) {
    const [, id, start] = /^([\da-f-]{36})\.(\d+)$/.exec(token) ?? [];
    if (!id) throw new RegattaError('BadRequest', 'the continue token is not valid');
    const snapshot = this.#snapshots.get(id);
    if (!snapshot) throw new RegattaError('Expired', 'the continue token is too old; start the list again');
    if (snapshot.selection !== selection) throw new RegattaError('BadRequest', 'the continue token is of another list');
    return { id, start: Number(start), listing: snapshot.listing };
  }

  #keep(id: string, selection: string, listing: Listing<KubeObject>): void {
    const [oldest] = this.#snapshots.keys();
    if (oldest && this.#snapshots.size >= MAX_PAGED_LISTS) this.#forget(oldest);
    const cancelExpiry = this.#clock.after(NEXT_PAGE_WITHIN_MS, () => this.#forget(id));
    this.#snapshots.set(id, { selection, listing, cancelExpiry });
  }

  #forget(id: string): void {
    this.#snapshots.get(id)?.cancelExpiry();
    this.#snapshots.delete(id);
  }
}
