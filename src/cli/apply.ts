import { applyManifests } from '../manage/apply.ts';
import { withConnection } from '../manage/connection.ts';
import { readManifests } from '../manage/manifests.ts';
import type { ConnectionOptions } from '../terminal/options.ts';

interface ApplyOptions extends ConnectionOptions {
  readonly filename: readonly string[];
  readonly dryRun?: boolean;
}

export const apply = (options: ApplyOptions): Promise<void> =>
  withConnection(options, async (connection) => {
    const scope = { namespace: connection.namespace, isRequired: !!options.namespace };
    await applyManifests(connection, await readManifests(options.filename, scope), options);
  });
