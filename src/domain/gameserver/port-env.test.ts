import { expect, test } from 'vitest';
import { portVariablesOf } from './port-env.ts';

const port = (name, containerPort) => ({ name, containerPort, hostPort: 1 });

test.each([
  {
    rule: 'a name becomes upper snake case',
    ports: [port('game-port', 7), port('voiceChat', 8)],
    want: { REGATTA_PORT_GAME_PORT: '7', REGATTA_PORT_VOICE_CHAT: '8' },
  },
  { rule: 'a port with no name has the bare variable', ports: [port(undefined, 7)], want: { REGATTA_PORT: '7' } },
  {
    rule: 'a split TCPUDP port keeps the name that it had',
    ports: [port('game-tcp', 7), port('game-udp', 7)],
    want: { REGATTA_PORT_GAME: '7', REGATTA_PORT_GAME_TCP: '7', REGATTA_PORT_GAME_UDP: '7' },
  },
  {
    rule: 'a name that only ends like a half is not one',
    ports: [port('game-udp', 7)],
    want: { REGATTA_PORT_GAME_UDP: '7' },
  },
  {
    rule: 'halves never hide a port of their own name',
    ports: [port('game-tcp', 7), port('game-udp', 7), port('game', 9)],
    want: { REGATTA_PORT_GAME: '9', REGATTA_PORT_GAME_TCP: '7', REGATTA_PORT_GAME_UDP: '7' },
  },
  { rule: 'a port with no number has no variable', ports: [port('game', undefined)], want: {} },
])('$rule', ({ ports, want }) => {
  expect(Object.fromEntries(portVariablesOf({ spec: { ports } }).map(({ name, value }) => [name, value]))).toEqual(
    want,
  );
});
