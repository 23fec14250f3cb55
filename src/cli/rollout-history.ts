import { hasReason } from '../domain/errors.ts';
import { hasServed } from '../domain/fleet/build-record.ts';
import type { Fleet } from '../domain/fleet/schema.ts';
import { FLEETS, REVISIONS } from '../domain/kinds.ts';
import { atRevision, isCurrent, lastServedOf, oldestFirst } from '../domain/records/history.ts';
import type { FleetRevision } from '../domain/records/schema.ts';
import { type Connection, withConnection } from '../manage/connection.ts';
import { ownedBy } from '../manage/fleet-parts.ts';
import { fullNameOf, parseName } from '../manage/targets.ts';
import { Failure } from '../terminal/failure.ts';
import type { ConnectionOptions } from '../terminal/options.ts';
import { aligner, type DataFormat, note, print, toData } from '../terminal/output.ts';

interface HistoryOptions extends ConnectionOptions {
  readonly revision?: number;
  readonly output?: DataFormat;
}

interface UndoOptions extends ConnectionOptions {
  readonly toRevision?: number;
  readonly dryRun?: boolean;
}

const MAX_TRIES = 20;

async function readHistory({ store, namespace }: Connection, name: string) {
  const fleet = await store.get(FLEETS, { namespace, name });
  return { fleet, revisions: oldestFirst(await ownedBy(store, REVISIONS, fleet)) };
}

function findRevision(revisions: readonly FleetRevision[], number: number): FleetRevision {
  const found = revisions.find(({ spec }) => spec.revision === number);
  if (found) return found;
  const kept = revisions.map(({ spec }) => spec.revision).join(', ') || 'none';
  throw new Failure('notFound', `there is no revision ${number}. Those kept are: ${kept}`);
}

const toEntry = (revision: FleetRevision, fleet: Fleet) => ({
  created: revision.metadata.creationTimestamp,
  current: isCurrent(revision, fleet),
  served: hasServed(revision),
  ...revision.spec,
});

function toRow({ revision, current, served, created, changeCause, template }: ReturnType<typeof toEntry>) {
  const images = template.spec.template.spec.containers.flatMap(({ image }) => image ?? []);
  return [`${revision}${current ? ' (current)' : ''}`, created, images.join(','), served ? 'yes' : 'no', changeCause];
}

export async function history(words: readonly string[], options: HistoryOptions): Promise<void> {
  const name = parseName(words, FLEETS);
  const { revision, output } = options;
  await withConnection(options, async (connection) => {
    const { fleet, revisions } = await readHistory(connection, name);
    if (revision !== undefined) {
      return print(await toData(toEntry(findRevision(revisions, revision), fleet), output ?? 'yaml'));
    }
    const entries = revisions.map((each) => toEntry(each, fleet));
    if (output) print(await toData(entries, output));
    else if (entries.length === 0) note(`No revision of ${name} has been recorded yet.`);
    else print(aligner()([['REVISION', 'CREATED', 'IMAGES', 'SERVED', 'CHANGE-CAUSE'], ...entries.map(toRow)]));
  });
}

async function rollBack(connection: Connection, name: string, { toRevision, dryRun }: UndoOptions): Promise<string> {
  const { fleet, revisions } = await readHistory(connection, name);
  // Not the last but one: a change made a moment ago may not be recorded yet.
  const previous = revisions.findLast((each) => !isCurrent(each, fleet));
  const target = toRevision ? findRevision(revisions, toRevision) : (lastServedOf(fleet, revisions) ?? previous);
  if (!target) throw new Failure('notFound', `the Fleet ${name} has no earlier revision`);
  const { revision } = target.spec;
  if (isCurrent(target, fleet)) return `is already at revision ${revision}`;
  await connection.store.update(FLEETS, atRevision(fleet, target), { dryRun });
  if (!hasServed(target)) note(`Revision ${revision} is not known to have served.`);
  return `${dryRun ? 'would be rolled' : 'rolled'} back to revision ${revision}`;
}

export async function undo(words: readonly string[], options: UndoOptions): Promise<void> {
  const name = parseName(words, FLEETS);
  await withConnection(options, async (connection) => {
    for (let tries = 1; ; tries++) {
      try {
        return print(`${fullNameOf(FLEETS, name)} ${await rollBack(connection, name, options)}`);
      } catch (error) {
        // A busy Fleet's status changes all the time.
        if (!hasReason(error, 'Conflict') || tries === MAX_TRIES) throw error;
      }
    }
  });
}
