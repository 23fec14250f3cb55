// A Kubernetes-style API, as an administrator uses it.
import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';

/** `options` are those of an HTTPS request, and hold the credentials. */
export function apiAt(url, options) {
  async function send(method, path, body, accept = '*/*') {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { ...options.headers, accept, 'content-type': type };
    const sent = request(url + path, { ...options, method, headers });
    const [response] = await once(sent.end(JSON.stringify(body)), 'response');
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${(await json(response)).message}`);
    return response;
  }
  return { send, call: async (...what) => json(await send(...what)) };
}
