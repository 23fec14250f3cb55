import { admit } from '../domain/admission/admit.ts';
import { admitAllocation } from '../domain/allocation/spec.ts';
import type { PortRanges } from '../domain/gameserver/ports.ts';
import { ALLOCATIONS } from '../domain/kinds.ts';
import { valueAt } from '../domain/objects/selector.ts';
import { checkRunsAsProcess } from '../domain/process/validation.ts';
import { systemClock } from '../ports/clock.ts';
import { Failure } from './failure.ts';
import { checkEach, type Manifest, readManifests, titleOf } from './manifests.ts';
import { type RuntimeName, toPortRanges } from './options.ts';
import { plain, print } from './terminal.ts';

/** What is known of the installation that the manifests are for. */
export interface Installation {
  readonly runtime?: RuntimeName;
  /** If absent, any name of a range is taken to exist. */
  readonly portRanges?: PortRanges;
}

export const extraChecksOf = ({ runtime }: Installation) => (runtime === 'process' ? checkRunsAsProcess : undefined);

function rangesNamedIn(object: unknown): Record<string, true> {
  const ports = valueAt(object, 'spec.ports') ?? valueAt(object, 'spec.template.spec.ports');
  const names = [ports].flat().map((port) => valueAt(port, 'range'));
  return Object.fromEntries(
    ['default', ...names.filter((name) => typeof name === 'string')].map((name) => [name, true]),
  );
}

/** Throws what the server would, were the object new. */
export function checkOffline({ kind, object }: Manifest, installation: Installation = {}): void {
  if (kind === ALLOCATIONS) return void admitAllocation(object, object.metadata.namespace ?? '');
  const { portRanges = rangesNamedIn(object) } = installation;
  admit(kind, object, { nowMs: systemClock.nowMs(), portRanges, extraChecks: extraChecksOf(installation) });
}

interface ValidateOptions {
  readonly filename?: readonly string[];
  readonly runtime?: RuntimeName;
  readonly portRange?: PortRanges;
}

export async function validate(named: readonly string[], options: ValidateOptions): Promise<void> {
  const paths = [...named, ...(options.filename ?? [])];
  if (paths.length === 0) throw new Failure('badInput', 'name a file or a folder, or - for standard input');
  const installation = { runtime: options.runtime, portRanges: options.portRange && toPortRanges(options.portRange) };
  const manifests = await readManifests(paths, { namespace: 'default' });
  await checkEach(manifests, (manifest) => checkOffline(manifest, installation));
  for (const manifest of manifests) print(plain(`${titleOf(manifest)} is valid`));
}
