import { renameSync, statSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { hasReason, messageOf, RegattaError } from '../../domain/errors.ts';
import type { KubeObject } from '../../domain/objects/meta.ts';
import { createSharing } from '../../domain/objects/sharing.ts';
import type { EmbeddedSetup } from './store.ts';
import type { Command, Report } from './worker-protocol.ts';

/** As it closes, SQLite folds its log into the file and deletes the log, unless it finds that the file has moved. */
async function endUntouched(worker: Worker, file: string): Promise<unknown> {
  if (!statSync(`${file}-wal`, { throwIfNoEntry: false })?.size) return worker.terminate();
  renameSync(file, `${file}.refused`);
  return worker.terminate().finally(() => renameSync(`${file}.refused`, file));
}

/** Starts the worker that owns the database, and reads all that is stored. */
export async function openSqliteJournal(
  file: string,
  workerFile: string,
): Promise<Pick<EmbeddedSetup, 'journal' | 'contents'>> {
  const worker = new Worker(workerFile, {
    workerData: file,
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 4 },
  });
  const objects: KubeObject[] = [];
  const share = createSharing();
  let waiting: { resolve(version?: number): void; reject(error: unknown): void };
  const nextReport = () =>
    new Promise<number | undefined>((resolve, reject) => {
      waiting = { resolve, reject };
    });
  const send = async (command: Command) => {
    worker.postMessage(command);
    await nextReport();
  };
  // There is no 'error' listener: without its worker the store is of no use, and a restart recovers it.
  worker.on('message', (report: Report) => {
    if (report.is === 'done') return waiting.resolve(report.version);
    if (report.is === 'failed') return waiting.reject(new RegattaError(report.reason, report.message));
    try {
      objects.push(...JSON.parse(report.objectsJson).map(share));
    } catch (cause) {
      waiting.reject(new RegattaError('Invalid', `${file} is damaged (${messageOf(cause)}); restore it from a backup`));
    }
  });

  const version = await nextReport().catch(async (error: unknown) => {
    await (hasReason(error, 'Invalid') ? endUntouched(worker, file) : worker.terminate());
    throw error;
  });
  return {
    contents: { version: version ?? 0, objects: objects.splice(0) },
    journal: {
      commit: (rows, version) => send({ do: 'commit', rows, version }),
      close: () => send({ do: 'close' }).finally(() => worker.terminate()),
    },
  };
}
