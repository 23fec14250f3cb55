// Where the records and logs of games are in the data folder.
import { join, resolve } from 'node:path';
import type { ObjectRef } from '../../domain/objects/meta.ts';

export const PRIVATE_FOLDER = { recursive: true, mode: 0o700 } as const;
export const PRIVATE_FILE = { mode: 0o600 } as const;

/** No namespace holds an underscore. Encoding keeps a name that a reader of logs made up from being a path. */
export const fileNameOf = ({ namespace = '', name }: ObjectRef): string => encodeURIComponent(`${namespace}_${name}`);

export const recordsFolder = (dataDir: string): string => resolve(dataDir, 'games');
export const recordFile = (dataDir: string, server: ObjectRef): string =>
  join(recordsFolder(dataDir), `${fileNameOf(server)}.json`);

export const logsFolder = (dataDir: string): string => resolve(dataDir, 'logs');
export const logFolder = (dataDir: string, server: ObjectRef): string => join(logsFolder(dataDir), fileNameOf(server));

/** Tells sidecars where the API is now. */
export const apiFile = (dataDir: string): string => resolve(dataDir, 'sidecar-api.json');
