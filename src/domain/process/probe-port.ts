import { gameContainerOf } from '../gameserver/defaults.ts';
import type { GameServerSpec } from '../gameserver/schema.ts';
import { boundPortOf } from './host-ports.ts';

/** A probe names a port as it is in a container. If that is one of the server's, a process has bound another. */
export function probedPortOf(spec: GameServerSpec, given: number | string): number | undefined {
  const own = gameContainerOf(spec)?.ports as readonly { name?: string; containerPort: number }[] | undefined;
  const inContainer = typeof given === 'number' ? given : own?.find(({ name }) => name === given)?.containerPort;
  const port = spec.ports?.find(({ containerPort }) => inContainer !== undefined && containerPort === inContainer);
  return port ? boundPortOf(port) : inContainer;
}
