import type { Event } from '../domain/objects/core.ts';

export const lastSeen = (event: Event): string => event.lastTimestamp ?? event.metadata.creationTimestamp;
