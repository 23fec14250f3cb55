import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { GAMES, kubectl } from './installation.ts';

/** A kubeconfig for someone with only these rights in the games' namespace: resources, by their verbs. */
export async function kubeconfigFor(name: string, rights: Record<string, string>): Promise<string> {
  await kubectl('create', 'serviceaccount', name);
  for (const [index, [verbs, resources]] of Object.entries(rights).entries()) {
    const role = `${name}-${index}`;
    await kubectl('create', 'role', role, `--verb=${verbs}`, `--resource=${resources}`);
    await kubectl('create', 'rolebinding', role, `--role=${role}`, `--serviceaccount=${GAMES}:${name}`);
  }
  const config = JSON.parse(await kubectl('config', 'view', '--minify', '--flatten', '-o', 'json'));
  config.users[0].user = { token: (await kubectl('create', 'token', name)).trim() };
  const folder = mkdtempSync(join(tmpdir(), 'regatta-account-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'kubeconfig'), JSON.stringify(config));
  return join(folder, 'kubeconfig');
}
