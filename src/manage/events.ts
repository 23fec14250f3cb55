import { GAME_SERVERS } from '../domain/kinds.ts';
import type { Event } from '../domain/objects/core.ts';
import { PODS } from '../domain/pod/pod.ts';

export const lastSeen = (event: Event): string => event.lastTimestamp ?? event.metadata.creationTimestamp;

/** Why a server does not start is often told only to its Pod, which has the same name. */
const isPodWarning = ({ involvedObject, type }: Event): boolean =>
  involvedObject.kind === PODS.kind && type === 'Warning';

export const textOf = (event: Event): string => `${isPodWarning(event) ? 'Its Pod: ' : ''}${event.message ?? ''}`;

/** Of the Events about a name, those that tell of the server. With `uid`, not those of an earlier one. */
export const isAboutServer = (event: Event, uid?: string): boolean =>
  isPodWarning(event) ||
  (event.involvedObject.kind === GAME_SERVERS.kind && (!uid || (event.involvedObject.uid ?? uid) === uid));
