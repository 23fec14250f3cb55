import { RegattaError } from '../../domain/errors.ts';
import type { Kind } from '../../domain/objects/kind.ts';
import type { ObjectRef } from '../../domain/objects/meta.ts';

/** The server decodes a path before it splits it, so escaping alone would let a name address something else. */
function toSegment(field: string, value = ''): string {
  if (/^\.{0,2}$|[/%]/.test(value)) throw new RegattaError('BadRequest', `"${value}" is not a valid ${field}`);
  return encodeURIComponent(value);
}

/** With no namespace, the path covers every namespace. */
export function collectionPath(kind: Kind, namespace?: string): string {
  const scope = kind.namespaced && namespace !== undefined ? `/namespaces/${toSegment('namespace', namespace)}` : '';
  return `/${kind.group ? 'apis' : 'api'}/${kind.apiVersion}${scope}/${kind.plural}`;
}

export const objectPath = (kind: Kind, { namespace = '', name }: ObjectRef, subresource?: string): string =>
  `${collectionPath(kind, namespace)}/${toSegment('name', name)}${subresource ? `/${subresource}` : ''}`;
