// Runs as root in a sidecar's container, since the engine's volumes are out of Regatta's own reach. It opens a new
// volume to every user, as Kubernetes does, and makes the folders that `subPath` names.
import { chmodSync, chownSync, lstatSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { VOLUMES_FOLDER, type VolumeSetup } from '../../domain/container/sidecar.ts';

function open(folder: string, fsGroup: number | undefined): void {
  chownSync(folder, 0, fsGroup ?? 0);
  chmodSync(folder, fsGroup === undefined ? 0o777 : 0o2777);
}

const setups: VolumeSetup[] = JSON.parse(process.argv[2] ?? '');
for (const { name, subPath, fsGroup } of setups) {
  let path = join(VOLUMES_FOLDER, name);
  if (readdirSync(path).length === 0) open(path, fsGroup);
  for (const part of subPath.split('/').filter(Boolean)) {
    path = join(path, part);
    const found = lstatSync(path, { throwIfNoEntry: false });
    // The engine would follow it, on the machine's own disk.
    if (found?.isSymbolicLink()) {
      console.log(`subPath ${subPath} of volume ${name} leads through a symbolic link`);
      process.exit(1);
    }
    if (found) continue;
    mkdirSync(path, { recursive: true });
    open(path, fsGroup);
  }
}
