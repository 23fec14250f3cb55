// The SDK has no authentication, and any web page can send requests to localhost. These rules tell a page from a game.
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';

/** Comma-separated origins of the web pages that may call a server's SDK, or `*`. */
export const ALLOWED_ORIGINS_ANNOTATION = 'regatta.dev/sdk-allowed-origins';

export const parseOrigins = (list = ''): string[] =>
  list
    .split(',')
    .map((origin) => origin.trim().toLowerCase().replace(/\/$/, ''))
    .filter(Boolean);

const hostnameOf = (hostOrOrigin: string) =>
  hostOrOrigin
    .toLowerCase()
    .replace(/^https?:\/\/|:\d+$/g, '')
    .replace(/^\[(.*)]$/, '$1');

/** A page can point its own name at this machine (DNS rebinding), but only a name that public DNS serves. */
const isPrivateName = (name: string) => isIP(name) !== 0 || /^[^.]*$|\.(localhost|internal)$/.test(name);

export const isOriginAllowed = (origin: string, allowed: readonly string[]): boolean =>
  allowed.includes('*') || allowed.includes(origin.toLowerCase());

/**
 * libwebsockets, which Unreal uses, and other WebSocket libraries give the host that they call as the origin. So would
 * a page on another port of that host, but a page cannot choose the User-Agent of a WebSocket.
 */
const isEngineSocket = ({ upgrade, origin = '', host = '', 'user-agent': agent = '' }: IncomingHttpHeaders) =>
  upgrade !== undefined && hostnameOf(origin) === hostnameOf(host) && !agent.includes('Mozilla/');

/** Why a request is taken for that of a web page that may not call, or nothing. */
export function browserFaultOf(headers: IncomingHttpHeaders, allowed: readonly string[]): string | undefined {
  if (allowed.includes('*')) return undefined;
  const host = hostnameOf(headers.host ?? '');
  if (!isPrivateName(host) && !allowed.some((origin) => hostnameOf(origin) === host)) {
    return `the host name ${JSON.stringify(host)} is not allowed; call localhost or an IP address`;
  }
  const { origin, 'sec-fetch-site': site = 'none' } = headers;
  if (origin !== undefined) {
    if (isOriginAllowed(origin, allowed) || isEngineSocket(headers)) return undefined;
    return `the origin ${JSON.stringify(origin)} is not allowed`;
  }
  // An image, a script or a link sends no Origin. `none` is an address that the user typed.
  return site === 'none' ? undefined : 'a request from a web page that does not give its origin is not allowed';
}
