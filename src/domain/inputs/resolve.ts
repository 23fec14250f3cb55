import type { Container, EnvVar, Projection, Volume } from '../objects/core.ts';
import { downwardValueOf } from './downward.ts';
import { toLiteral } from './environment.ts';
import { type PodContext, readAll, readOne, toProjected, toSource } from './sources.ts';

export interface Variable {
  readonly name: string;
  readonly value: string;
}

export interface VolumeFile {
  /** Relative to the volume. It may hold folders. */
  readonly path: string;
  readonly content: Buffer;
  readonly mode: number;
}

const DEFAULT_MODE = 0o644;

function variableValueOf(pod: PodContext, container: Container, { name, value, valueFrom }: EnvVar) {
  const source = toSource(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef);
  if (source) {
    const stored = readOne(pod, source, source.key, `Variable ${name}`);
    return stored && toLiteral(stored.toString());
  }
  const downward = downwardValueOf(pod, valueFrom ?? {}, container);
  return downward === undefined ? (value ?? '') : toLiteral(downward);
}

/**
 * `envFrom` and then `env`, for `resolveProgram`, which expands `$(VAR)`. Only what the manifest itself says can
 * expand. Throws `NotFound` while something that is not optional is missing.
 */
export function variablesOf(pod: PodContext, container: Container): Variable[] {
  const imported = (container.envFrom ?? []).flatMap(({ prefix, configMapRef, secretRef }) => {
    const source = toSource(configMapRef, secretRef);
    const values = source ? [...readAll(pod, source, `Container ${container.name}`)] : [];
    return values.map(([key, value]) => ({ name: (prefix ?? '') + key, value: toLiteral(value.toString()) }));
  });
  const listed = (container.env ?? []).flatMap((variable) => {
    const value = variableValueOf(pod, container, variable);
    return value === undefined ? [] : [{ name: variable.name, value }];
  });
  return [...imported, ...listed];
}

function projectedFilesOf(pod: PodContext, { configMap, secret, downwardAPI }: Projection, reader: string) {
  const source = toSource(configMap, secret);
  if (!source) {
    return (downwardAPI?.items ?? []).map((item) => ({
      ...item,
      content: Buffer.from(downwardValueOf(pod, item) ?? ''),
    }));
  }
  if (!source.items?.length) {
    return [...readAll(pod, source, reader)].map(([path, content]) => ({ path, content, mode: undefined }));
  }
  return source.items.map((item) => ({ ...item, content: readOne(pod, source, item.key, reader) }));
}

/** Nothing unless it is a ConfigMap, Secret, projected or downward API volume. Throws as `variablesOf` does. */
export function filesOf(pod: PodContext, volume: Volume): VolumeFile[] | undefined {
  const projected = toProjected(volume);
  if (!projected) return undefined;
  const byPath = new Map<string, VolumeFile>();
  for (const projection of projected.sources ?? []) {
    for (const { path, content, mode } of projectedFilesOf(pod, projection, `Volume ${volume.name}`)) {
      if (content) byPath.set(path, { path, content, mode: mode ?? projected.defaultMode ?? DEFAULT_MODE });
    }
  }
  return [...byPath.values()];
}
