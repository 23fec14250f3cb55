import { isIP } from 'node:net';
import { ignoring } from '../domain/errors.ts';
import { NODES } from '../domain/kinds.ts';
import type { Node } from '../domain/objects/core.ts';
import type { Store } from '../ports/store.ts';

/** Makes a Node for a runtime that has no kubelet, or gives it the address. Writes nothing if it is already right. */
export async function ensureNode(store: Store, name: string, address: string): Promise<Node> {
  const metadata = { name };
  const find = () => store.get(NODES, metadata);
  const create = () => store.create(NODES, { apiVersion: NODES.apiVersion, kind: NODES.kind, metadata });
  const node =
    (await find().catch(ignoring('NotFound'))) ?? (await create().catch(ignoring('AlreadyExists'))) ?? (await find());

  const known = node.status?.addresses;
  if (known?.length === 1 && known[0]?.address === address) return node;
  const status = {
    addresses: [{ type: isIP(address) ? 'ExternalIP' : 'ExternalDNS', address }],
    conditions: [{ type: 'Ready', status: 'True' }],
  };
  return store.patch(NODES, metadata, { type: 'merge', body: { status } }, { subresource: 'status' });
}
