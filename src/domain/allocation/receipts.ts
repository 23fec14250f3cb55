// A keyed allocation leaves a receipt on its server, in the same write. So the receipt exists if and only if the
// allocation does, and a repeat finds it after any crash.
import { createHash } from 'node:crypto';
import { RegattaError } from '../errors.ts';
import { compareText } from '../gameserver/priorities.ts';
import type { GameServer } from '../gameserver/schema.ts';
import { isDeleting } from '../objects/meta.ts';
import { RECEIPTS_ANNOTATION } from '../objects/well-known.ts';
import type { AllocationRequest } from './request.ts';

export interface Receipt {
  /** A hash of the namespace and the key. */
  readonly id: string;
  /** A hash of what was asked for. */
  readonly fingerprint: string;
  readonly expiresAtMs: number;
}

export const KEY_LIFETIME_MS = 10 * 60_000;
const MAX_RECEIPTS = 2000;

const hash = (text: string, length: number): string => createHash('sha256').update(text).digest('hex').slice(0, length);

const UNSET_WHEN_EMPTY = new Set(['matchLabels', 'counters', 'lists', 'players', 'metadata', 'labels', 'annotations']);

/** The same request may come back through another door, with its maps in another order and its zeros spelt out. */
function toCanonical(value: unknown, field = ''): unknown {
  if (value === 0 && /^m(in|ax)/.test(field)) return undefined;
  if (value === '' && field === 'containsValue') return undefined;
  if (typeof value !== 'object' || value === null) return value ?? undefined;
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => toCanonical(item)) : undefined;
  const entries = Object.entries(value)
    .map(([key, entry]) => [key, toCanonical(entry, key)] as const)
    .filter(([, entry]) => entry !== undefined)
    .sort(([a], [b]) => compareText(a, b));
  return entries.length === 0 && UNSET_WHEN_EMPTY.has(field) ? undefined : entries;
}

export function toReceipt(request: AllocationRequest, nowMs: number): Receipt {
  const { idempotencyKey, waitMs, dryRun, ...asked } = request;
  return {
    id: hash(`${request.namespace}/${idempotencyKey}`, 32),
    fingerprint: hash(JSON.stringify(toCanonical(asked)), 16),
    expiresAtMs: nowMs + KEY_LIFETIME_MS,
  };
}

export const keyReused = (): RegattaError =>
  new RegattaError(
    'Invalid',
    'the idempotency key was already used for a different request; give each request its own',
  );

/** Receipts count only while their server is Allocated. */
export const receiptsTextOf = (server: GameServer | undefined): string | undefined =>
  server?.status.state === 'Allocated' && !isDeleting(server)
    ? server.metadata.annotations?.[RECEIPTS_ANNOTATION]
    : undefined;

export const parseReceipts = (text: string | undefined): Receipt[] =>
  (text ? text.split(',') : []).map((entry) => {
    const [id = '', fingerprint = '', expiresAt] = entry.split(':');
    return { id, fingerprint, expiresAtMs: Number(expiresAt) * 1000 };
  });

export const findReceipt = (server: GameServer | undefined, id: string, nowMs: number): Receipt | undefined =>
  parseReceipts(receiptsTextOf(server)).find((receipt) => receipt.id === id && receipt.expiresAtMs > nowMs);

/** The annotation's next value: the server's live receipts, and the new one. */
export function nextReceiptsText(server: GameServer, added: Receipt, nowMs: number): string {
  const live = parseReceipts(receiptsTextOf(server)).filter(({ expiresAtMs }) => expiresAtMs > nowMs);
  if (live.length >= MAX_RECEIPTS) {
    const why = `${server.metadata.name} has served ${MAX_RECEIPTS} keyed requests in 10 minutes, the most that it can remember`;
    throw new RegattaError('ServiceUnavailable', why);
  }
  return [...live, added]
    .map(({ id, fingerprint, expiresAtMs }) => `${id}:${fingerprint}:${Math.ceil(expiresAtMs / 1000)}`)
    .join();
}
