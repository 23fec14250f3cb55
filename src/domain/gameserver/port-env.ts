import type { GameServer, Port } from './schema.ts';

/** `game-port` and `gamePort` both give `REGATTA_PORT_GAME_PORT`; a port with no name gives `REGATTA_PORT`. */
function portVariableName(portName = ''): string {
  const words = portName.replace(/([a-z0-9])([A-Z])/g, '$1_$2').replace(/[^A-Za-z0-9]/g, '_');
  return words ? `REGATTA_PORT_${words.toUpperCase()}` : 'REGATTA_PORT';
}

/** Each port with the variables that carry it. The halves of a split TCPUDP port also keep the name that it had. */
export function withVariableNames(ports: readonly Port[]): { port: Port; variables: [string, ...string[]] }[] {
  const names = new Set(ports.map(({ name = '' }) => name));
  return ports.map((port) => {
    const stem = /^(.*)-(?:tcp|udp)$/.exec(port.name ?? '')?.[1];
    const isHalf = stem !== undefined && names.has(`${stem}-tcp`) && names.has(`${stem}-udp`) && !names.has(stem);
    const own = portVariableName(port.name);
    return { port, variables: isHalf ? [own, portVariableName(stem)] : [own] };
  });
}

/** The `REGATTA_PORT_<NAME>` variables: the ports that the game must bind. In a Pod those are the container ports. */
export function portVariablesOf(
  server: Pick<GameServer, 'spec'>,
  numberOf: (port: Port) => number | undefined = (port) => port.containerPort,
): { name: string; value: string }[] {
  const values = new Map<string, string>();
  for (const { port, variables } of withVariableNames(server.spec.ports ?? [])) {
    const number = numberOf(port);
    if (number) for (const name of variables) if (!values.has(name)) values.set(name, String(number));
  }
  return [...values].map(([name, value]) => ({ name, value }));
}
