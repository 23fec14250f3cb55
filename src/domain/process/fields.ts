import type { GameServer } from '../gameserver/schema.ts';
import { entryOf } from '../helpers/maps.ts';

/** The machine that runs the processes. */
export interface Machine {
  readonly nodeName: string;
  readonly address: string;
}

type Reader = (server: GameServer, machine: Machine) => string;

const address: Reader = (_, machine) => machine.address;

const READERS: Readonly<Record<string, Reader>> = {
  'metadata.name': ({ metadata }) => metadata.name,
  'metadata.namespace': ({ metadata }) => metadata.namespace ?? '',
  'metadata.uid': ({ metadata }) => metadata.uid,
  'spec.nodeName': (_, machine) => machine.nodeName,
  'status.hostIP': address,
  'status.hostIPs': address,
  'status.podIP': address,
  'status.podIPs': address,
};

export const FIELD_PATHS = [...Object.keys(READERS), "metadata.labels['<KEY>']", "metadata.annotations['<KEY>']"];

/** How to read a `fieldRef`, which describes the Pod that the server would have had. Nothing if a process has no such field. */
export function fieldReaderOf(fieldPath: string): Reader | undefined {
  const [, map, key] = /^metadata\.(labels|annotations)\['(.+)'\]$/.exec(fieldPath) ?? [];
  if (key === undefined) return entryOf(READERS, fieldPath);
  if (map === 'labels' && key === 'agones.dev/gameserver') return READERS['metadata.name'];
  return ({ spec }) => entryOf(spec.template.metadata?.[map === 'labels' ? 'labels' : 'annotations'], key) ?? '';
}
