import type { Draft } from '../objects/meta.ts';
import { VERSION_ANNOTATION } from '../objects/well-known.ts';
import { VERSION } from '../version.ts';
import type { Fleet } from './schema.ts';

/** An update that loses `strategy.type` is refused rather than defaulted, lest it change how a Fleet rolls out. */
export function withFleetDefaults(fleet: Draft<Fleet>, isNew: boolean): Draft<Fleet> {
  const { metadata, spec } = fleet;
  const type = spec.strategy?.type ?? (isNew ? 'RollingUpdate' : undefined);
  const rollingUpdate = { maxUnavailable: '25%', maxSurge: '25%', ...spec.strategy?.rollingUpdate };
  return {
    ...fleet,
    metadata: isNew
      ? { ...metadata, annotations: { ...metadata.annotations, [VERSION_ANNOTATION]: VERSION } }
      : metadata,
    spec: {
      ...spec,
      scheduling: spec.scheduling ?? 'Packed',
      ...(type === 'RollingUpdate' && { strategy: { type, rollingUpdate } }),
    },
  };
}
