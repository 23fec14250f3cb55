// A server that has outgrown the store's limits could never be written again, not even to shut it down. So allocations
// stop short of those limits, and pass over a server that they would make too large.
import type { GameServer } from '../gameserver/schema.ts';
import { obtain } from '../helpers/maps.ts';
import { annotationBytesOf, MAX_ANNOTATIONS_BYTES } from '../objects/names.ts';
import { applyAllocation } from './apply.ts';
import { nextReceiptsText, receiptsTextOf, toReceipt } from './receipts.ts';
import type { AllocationRequest } from './request.ts';

/** The rest is left to the game and to Regatta's own records. */
const ANNOTATIONS_CEILING_BYTES = MAX_ANNOTATIONS_BYTES - 16 * 1024;
/** Stores take 1.5 MiB. */
const OBJECT_CEILING_BYTES = 1024 * 1024;
/** The time of allocation and a receipt, with their names. */
const STAMP_BYTES = 160;
/** A request with more would fit on no server. */
export const MAX_REQUEST_ANNOTATIONS_BYTES = ANNOTATIONS_CEILING_BYTES - 1024;

const LONGEST_TIME = '0000-00-00T00:00:00.000000000Z';

/** As Kubernetes stores it, with six bytes for each of `<`, `>` and `&`. */
function jsonBytesOf(value: unknown): number {
  const text = JSON.stringify(value);
  return Buffer.byteLength(text) + 5 * (text.match(/[<>&]/g)?.length ?? 0);
}

/** A spec is most of a server, and stays the same object through its changes. */
const specBytes = new WeakMap<object, number>();

const annotationRoomOn = ({ metadata }: GameServer): number =>
  ANNOTATIONS_CEILING_BYTES - annotationBytesOf(metadata.annotations);

const objectRoomOn = ({ metadata, spec, status }: GameServer): number =>
  OBJECT_CEILING_BYTES - jsonBytesOf([metadata, status]) - obtain(specBytes, spec, () => jsonBytesOf(spec));

/** How many bytes an allocation may add, wherever they go. */
export const roomOn = (server: GameServer): number => Math.min(annotationRoomOn(server), objectRoomOn(server));

const addsText = ({ metadata, lists }: AllocationRequest): boolean => metadata !== undefined || lists !== undefined;

export const mostBytesAddedBy = (request: AllocationRequest): number =>
  STAMP_BYTES + (addsText(request) ? jsonBytesOf([request.metadata, request.lists]) : 0);

export function hasRoomFor(server: GameServer, request: AllocationRequest, expiryTimeMs: () => number): boolean {
  const mostBytes = mostBytesAddedBy(request);
  const rooms = addsText(request) ? [annotationRoomOn, objectRoomOn] : [annotationRoomOn];
  if (rooms.every((room) => room(server) >= mostBytes)) return true;
  // The request may replace what is there, and receipts may have expired.
  const nowMs = expiryTimeMs();
  const receipts = request.idempotencyKey
    ? nextReceiptsText(server, toReceipt(request, nowMs), nowMs)
    : receiptsTextOf(server);
  const after = applyAllocation(server, request, { lastAllocated: LONGEST_TIME, receipts }).server;
  return rooms.every((room) => room(after) >= Math.min(0, room(server)));
}
