// The record that `kubectl apply` keeps of a manifest, so that the next apply can remove what it no longer says.
import { type Fields, isFields } from '../domain/helpers/fields.ts';
import { type Draft, type KubeObject, withMetadata } from '../domain/objects/meta.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const sortKeys = (_: string, value: unknown) =>
  isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** Adds the record of what was applied, in the bytes that kubectl writes, so that neither tool sees a change in the other's. */
export function withLastApplied(object: Draft<KubeObject>): Draft<KubeObject> {
  const { [LAST_APPLIED]: _, ...annotations } = object.metadata.annotations ?? {};
  const json = JSON.stringify(withMetadata(object, { annotations }), sortKeys).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return withMetadata(object, { annotations: { ...annotations, [LAST_APPLIED]: `${json}\n` } });
}

export function lastAppliedOf({ metadata }: Draft<KubeObject>): Fields {
  try {
    const applied = JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? '{}');
    return isFields(applied) ? applied : {};
  } catch {
    // With no usable record, nothing is known to be ours to remove.
    return {};
  }
}
