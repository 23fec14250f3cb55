// A process has no mounts. What a container would have mounted under the server's folder appears there as a link.
import type { FieldCause } from '../errors.ts';
import { FOLDER_MOUNT_PATH, FOLDER_VARIABLE, withinFolder } from '../inputs/server-folder.ts';
import { toProjected } from '../inputs/sources.ts';
import { forbidden, invalid } from '../objects/causes.ts';
import type { PodSpec } from '../objects/core.ts';

export interface Link {
  /** Within the server's folder. */
  readonly path: string;
  /** The volume's name, and any `subPath`. */
  readonly target: string;
}

const mountsOf = (pod: PodSpec) =>
  pod.containers.flatMap(({ volumeMounts }, container) =>
    (volumeMounts ?? []).map((mount, index) => ({
      mount,
      field: `containers[${container}].volumeMounts[${index}]`,
      path: withinFolder(mount.mountPath),
      target: mount.subPath ? `${mount.name}/${mount.subPath}` : mount.name,
    })),
  );

/** Takes a spec that `checkMounts` passes. */
export const linksOf = (pod: PodSpec): Link[] => [
  ...new Map(mountsOf(pod).flatMap(({ path, target }) => (path ? [[path, { path, target }] as const] : []))).values(),
];

const parentsOf = (path: string) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

/** `podPath` leads to the Pod spec. */
export function* checkMounts(pod: PodSpec, podPath: string): Iterable<FieldCause> {
  for (const [index, volume] of (pod.volumes ?? []).entries()) {
    if (toProjected(volume)) continue;
    const why = `a process has only ConfigMap, Secret, projected and downward API volumes; remove this, and let the game write in $(${FOLDER_VARIABLE}), which a world keeps`;
    yield forbidden(`${podPath}.volumes[${index}]`, why);
  }
  const targets = new Map(linksOf(pod).map(({ path, target }) => [path, target]));
  for (const { mount, field, path, target } of mountsOf(pod)) {
    const refuse = (why: string) => invalid(`${podPath}.${field}.mountPath`, mount.mountPath, why);
    if (mount.subPathExpr) yield forbidden(`${podPath}.${field}.subPathExpr`, 'a process takes only `subPath`');
    if (!path) {
      yield refuse(
        `a process has files only inside its own folder; mount this at ${FOLDER_MOUNT_PATH}/${mount.name}, and give the game $(${FOLDER_VARIABLE})/${mount.name}`,
      );
    } else if (targets.get(path) !== target || parentsOf(path).some((parent) => targets.has(parent))) {
      yield refuse("a server's processes share one folder, and another mount has this path or one above it");
    }
  }
}
