/** As in a URL: an IPv6 address goes in brackets. */
export const toHostPort = (host: string, port: number | string): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;
