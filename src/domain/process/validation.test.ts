import { expect, test } from 'vitest';
import { checkRunsAsProcess } from './validation.ts';

const GAME = 'spec.template.spec.containers[0]';
const dynamic = (name = 'game') => ({ name, portPolicy: 'Dynamic', containerPort: 7654 });
const fixed = (hostPort) => ({ name: 'game', portPolicy: 'Static', containerPort: 7654, hostPort });
const from = (valueFrom) => ({ env: [{ name: 'X', valueFrom }] });

const mounting = (...paths) => ({
  pod: { volumes: [{ name: 'v', configMap: { name: 'c' } }] },
  game: { volumeMounts: paths.map((mountPath) => ({ name: 'v', mountPath })) },
});

const check = ({ game = {}, pod = {}, others = [], ports = [] }) =>
  checkRunsAsProcess(
    {
      container: 'game',
      ports,
      template: { spec: { containers: [{ name: 'game', command: ['./game'], ...game }, ...others], ...pod } },
    },
    'spec',
  );

test.each([
  {
    rule: 'fields that only steer Kubernetes',
    game: { image: 'x', resources: { limits: { cpu: 1 } } },
    pod: { nodeSelector: { a: 'b' }, restartPolicy: 'Never' },
  },
  {
    rule: 'empty values, as Go clients send them',
    game: { volumeMounts: [], lifecycle: {}, envFrom: null },
    pod: { volumes: [], initContainers: null },
  },
  { rule: 'a Secret', game: from({ secretKeyRef: { name: 's', key: 'k' } }) },
  { rule: 'a label', game: from({ fieldRef: { fieldPath: "metadata.labels['map']" } }) },
  { rule: 'a port variable in args', ports: [dynamic()], game: { args: ['--port=$(REGATTA_PORT_GAME)'] } },
  {
    rule: 'a port variable in env',
    ports: [dynamic()],
    game: { env: [{ name: 'PORT', value: '$(REGATTA_PORT_GAME)' }] },
  },
  {
    rule: 'a port variable in a script',
    ports: [dynamic()],
    game: { command: ['sh', '-c', 'game $REGATTA_PORT_GAME'] },
  },
  {
    rule: 'a split port under its first name',
    ports: [dynamic('game-tcp'), dynamic('game-udp')],
    game: { args: ['$(REGATTA_PORT_GAME)'] },
  },
  {
    rule: 'ports that need no forwarding',
    ports: [fixed(7654), { name: 'a', portPolicy: 'Passthrough' }, { name: 'b', portPolicy: 'None', containerPort: 1 }],
  },
])('accepts $rule', (row) => expect(check(row)).toEqual([]));

test.each([
  { rule: 'no command', game: { command: undefined }, field: `${GAME}.command` },
  { rule: 'an empty command', game: { command: [''] }, field: `${GAME}.command` },
  {
    rule: 'a companion with no command',
    others: [{ name: 'proxy' }],
    field: 'spec.template.spec.containers[1].command',
  },
  { rule: 'a disk', pod: { volumes: [{ name: 'v', emptyDir: {} }] }, field: 'spec.template.spec.volumes[0]' },
  { rule: 'a mount outside the folder', ...mounting('/etc/game'), field: `${GAME}.volumeMounts[0].mountPath` },
  { rule: 'a mount that leaves the folder', ...mounting('/regatta/../x'), field: `${GAME}.volumeMounts[0].mountPath` },
  { rule: 'a mount over the folder', ...mounting('/regatta/'), field: `${GAME}.volumeMounts[0].mountPath` },
  { rule: 'a mount in another', ...mounting('/regatta/a', '/regatta/a/b'), field: `${GAME}.volumeMounts[1].mountPath` },
  { rule: 'init containers', pod: { initContainers: [{ name: 'i' }] }, field: 'spec.template.spec.initContainers' },
  { rule: 'restarts', pod: { restartPolicy: 'Always' }, field: 'spec.template.spec.restartPolicy' },
  { rule: 'hooks', game: { lifecycle: { preStop: {} } }, field: `${GAME}.lifecycle` },
  { rule: 'envFrom with no source', game: { envFrom: [{}] }, field: `${GAME}.envFrom[0]` },
  {
    rule: 'an unknown field',
    game: from({ fieldRef: { fieldPath: 'constructor' } }),
    field: `${GAME}.env[0].valueFrom.fieldRef.fieldPath`,
  },
  { rule: 'a dynamic port that the game is not told', ports: [dynamic()], field: 'spec.ports[0].containerPort' },
  { rule: 'a static port that differs', ports: [fixed(7000)], field: 'spec.ports[0].containerPort' },
  {
    rule: "another port's variable",
    ports: [dynamic()],
    game: { args: ['$(REGATTA_PORT_GAME2)'] },
    field: 'spec.ports[0].containerPort',
  },
  {
    rule: 'a variable passed to the wrong container',
    ports: [{ ...dynamic(), container: 'voice' }],
    game: { args: ['$(REGATTA_PORT_GAME)'] },
    others: [{ name: 'voice', command: ['v'] }],
    field: 'spec.ports[0].containerPort',
  },
  {
    rule: 'two ports with one variable',
    ports: [{ name: 'a-b', portPolicy: 'Passthrough' }, dynamic('a.b')],
    game: { args: ['$(REGATTA_PORT_A_B)'] },
    field: 'spec.ports[1].name',
  },
])('refuses $rule', (row) => expect(check(row).map(({ field }) => field)).toEqual([row.field]));

test('the refusal of a port says what to write', () => {
  expect(check({ ports: [dynamic()] })[0].message).toContain('pass $(REGATTA_PORT_GAME) in the command, args or env');
});
