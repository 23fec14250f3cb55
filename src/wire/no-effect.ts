import type { IncomingHttpHeaders } from 'node:http';

/** Tells our own `UNAVAILABLE` for a call that did nothing from a proxy's, and from one whose key makes a retry safe. */
export const NO_EFFECT_HEADER = { 'regatta-effect': 'none' } as const;

export const saysNoEffect = (headers: IncomingHttpHeaders): boolean => headers['regatta-effect'] === 'none';
