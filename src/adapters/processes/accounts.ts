import { codeOf, RegattaError } from '../../domain/errors.ts';
import { outputOf } from './process-table.ts';

export interface Account {
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
}

/** The group of nobody: a uid with no account must not keep root's group. */
const NO_GROUP = 65534;

/** Looks up a name or a uid. A uid needs no account. */
export async function findAccount(user: string): Promise<Account> {
  const isLinux = process.platform === 'linux';
  const lookUp = isLinux ? outputOf('getent', 'passwd', '--', user) : outputOf('id', '-P', '--', user);
  const entry = await lookUp.catch((error) => {
    if (codeOf(error) !== (isLinux ? '2' : '1')) throw error;
  });
  if (entry) {
    const fields = entry.trim().split(':');
    return { uid: Number(fields[2]), gid: Number(fields[3]), home: fields.at(-2) ?? '/' };
  }
  if (/^\d+$/.test(user)) return { uid: Number(user), gid: NO_GROUP, home: '/' };
  throw new RegattaError(
    'Invalid',
    `This machine has no user named ${JSON.stringify(user)}. Create it, or name another.`,
  );
}

/** The user that games must be changed to: none for root, which Regatta is itself. Rejects if it cannot be done. */
export async function checkGameUser(user: string): Promise<string | undefined> {
  if (process.getuid?.() !== 0) {
    throw new RegattaError('Forbidden', 'Only root can start games as another user. Run as root, or drop --game-user.');
  }
  return (await findAccount(user)).uid === 0 ? undefined : user;
}
