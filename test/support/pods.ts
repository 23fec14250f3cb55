import { withGameServerDefaults } from '../../src/domain/gameserver/defaults.ts';
import { aGameServer } from './objects.ts';

export const POD_SETTINGS = { sidecar: { image: 'localhost/regatta:1' }, sdkServiceAccount: 'agones-sdk' };

/** A stored GameServer that is due its Pod. `game`, `pod` and `marks` add to its template. */
export function aServerToRun({ game = {}, pod = {}, marks = {}, metadata = {}, ...spec } = {}) {
  const containers = [{ name: 'game', image: 'localhost/game:1', ...game }, ...(pod.containers ?? [])];
  const ports = [{ name: 'default', containerPort: 7654, hostPort: 7001 }];
  const template = { metadata: marks, spec: { ...pod, containers } };
  return withGameServerDefaults(
    aGameServer({ name: 'reef-1.0', uid: 'uid-1', ...metadata, spec: { container: 'game', ports, template, ...spec } }),
  );
}
