import { expand } from './environment.ts';

const asBytes = (text: string) => Buffer.from(text).toString('latin1');

/** Replaces `$(VAR)` as in a container's `args`. All other bytes stay as they are, whatever the file's encoding. */
export function expandFile(content: Buffer, env: Readonly<Record<string, string | undefined>>): Buffer {
  const variables = new Map(Object.entries(env).map(([name, value = '']) => [name, asBytes(value)]));
  return Buffer.from(expand(content.toString('latin1'), variables), 'latin1');
}
