// The SQLite file. It runs in a worker, so that waiting for the disk never holds up the event loop.
import Database from 'libsql';
import { codeOf, messageOf, RegattaError } from '../../domain/errors.ts';
import { FORMAT_VERSION, type Row } from './journal.ts';

/** "RGTA", in the header field that SQLite keeps for telling one program's files from another's. */
const APPLICATION_ID = 0x52475441;
const PAGE_ROWS = 1000;
/** A commit logs about a page for each row, and this many more. */
const PAGES_PER_COMMIT = 2;
/** Well below the 1,000 at which SQLite makes a checkpoint itself. */
const TIDY_AT_PAGES = 700;

const SCHEMA = `
  CREATE TABLE objects (kind TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (kind, key));
  CREATE TABLE counter (version INTEGER NOT NULL);
  INSERT INTO counter VALUES (1);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};
`;

function explainOpenFailure(file: string, cause: unknown): RegattaError {
  if (cause instanceof RegattaError) return cause;
  if (codeOf(cause)?.startsWith('SQLITE_BUSY')) {
    return new RegattaError('Conflict', `${file} is locked: another Regatta is using this data folder`);
  }
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(cause) ?? '')
    ? new RegattaError('Invalid', `${file} is damaged (${messageOf(cause)}); restore it from a backup`)
    : new RegattaError('ServiceUnavailable', `cannot open ${file}: ${messageOf(cause)}`);
}

/** A refused one must not be closed by the garbage collector, since closing writes to it. */
const connections: Database.Database[] = [];

function connect(file: string): Database.Database {
  const db = new Database(file);
  connections.push(db);
  const read = (sql: string) => (db.prepare(sql).raw().get() as unknown[])[0];
  // The lock is held until the process ends, however it ends.
  db.exec('PRAGMA locking_mode = EXCLUSIVE');
  const isNew = read('SELECT count(*) FROM sqlite_schema') === 0;
  if (!isNew) {
    if (read('PRAGMA application_id') !== APPLICATION_ID) {
      throw new RegattaError('Invalid', `${file} is not a Regatta database`);
    }
    const format = read('PRAGMA user_version');
    if (format !== FORMAT_VERSION) {
      const why = `${file} has format version ${format}, and this Regatta reads version ${FORMAT_VERSION}`;
      throw new RegattaError('Invalid', `${why}; run the newer Regatta that wrote it`);
    }
    const verdict = read('PRAGMA quick_check(1)');
    if (verdict !== 'ok')
      throw Object.assign(new Error(String(verdict).replaceAll('\n', ' ')), { code: 'SQLITE_CORRUPT' });
  }
  // On macOS only fullfsync reaches the disk. secure_delete clears deleted rows from pages that are written anyway.
  db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST');
  db.exec(`BEGIN EXCLUSIVE; ${isNew ? SCHEMA : ''} COMMIT`);
  return db;
}

/** Opens and locks the file, creating it if need be. Hands over the stored objects as JSON arrays. */
export function openDatabase(file: string, onPage: (objectsJson: string) => void) {
  try {
    const db = connect(file);
    const page = db
      .prepare(
        `SELECT max(id), '[' || group_concat(body) || ']'
         FROM (SELECT rowid AS id, body FROM objects WHERE rowid > ? ORDER BY rowid LIMIT ${PAGE_ROWS})`,
      )
      .raw();
    for (let after = 0; ; ) {
      const [last, objectsJson] = page.get(after) as [number | null, string];
      if (last === null) break;
      onPage(objectsJson);
      after = last;
    }
    const [version] = db.prepare('SELECT version FROM counter').raw().get() as [number];
    return { version, ...writerFor(db) };
  } catch (cause) {
    throw explainOpenFailure(file, cause);
  }
}

function writerFor(db: Database.Database) {
  const put = db.prepare('INSERT INTO objects VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body');
  const remove = db.prepare('DELETE FROM objects WHERE kind = ? AND key = ?');
  const count = db.prepare('UPDATE counter SET version = ?');
  let loggedPages = 0;

  function commit(rows: readonly Row[], version: number): void {
    loggedPages += rows.length + PAGES_PER_COMMIT;
    try {
      db.exec('BEGIN');
      for (const [kind, key, body] of rows) {
        if (body === null) remove.run([kind, key]);
        else put.run([kind, key, body]);
      }
      count.run([version]);
      db.exec('COMMIT');
    } catch (cause) {
      if (db.inTransaction) db.exec('ROLLBACK');
      // Only a failed sync can leave a whole transaction in the log, where a restart would find it.
      const reason = codeOf(cause) === 'SQLITE_IOERR_FSYNC' ? 'OutcomeUnknown' : 'ServiceUnavailable';
      throw new RegattaError(reason, `cannot write to the database: ${messageOf(cause)}`);
    }
  }

  function checkpoint(mode: 'PASSIVE' | 'TRUNCATE'): void {
    loggedPages = 0;
    try {
      db.exec(`PRAGMA wal_checkpoint(${mode})`);
    } catch {
      // As on a full disk. Every commit is in the log, where the next start finds it.
    }
  }

  return {
    commit,
    /** For when a commit has been answered. SQLite would do it inside a later one, which a caller waits for. */
    tidy(): void {
      if (loggedPages >= TIDY_AT_PAGES) checkpoint('PASSIVE');
    },
    close(): void {
      checkpoint('TRUNCATE');
      db.close();
    },
  };
}
