import { describe, expect, test } from 'vitest';
import { admitted, faultsOf, refusalOf } from '../../../test/support/admission.ts';
import { aGameServer } from '../../../test/support/objects.ts';
import { GAME_SERVERS } from '../kinds.ts';
import { VERSION } from '../version.ts';

const create = (server, options) => admitted(GAME_SERVERS, aGameServer(server), options);
const pod = (spec) => ({ template: { spec: { containers: [{ name: 'game' }], ...spec } } });
const game = (container) => pod({ containers: [{ name: 'game', ...container }] });
const ports = (...list) => ({ ports: list.map((port) => ({ containerPort: 7654, ...port })) });
const TWO_CONTAINERS = pod({ containers: [{ name: 'game' }, { name: 'logs' }] });
const GAME = 'spec.template.spec.containers[0]';

describe('defaults', () => {
  test('a bare server gets every default, and no label', () => {
    const { metadata, spec, status } = create({
      spec: { counters: { rooms: null }, lists: { crew: { capacity: 4 } } },
    });
    expect(metadata).toEqual({
      namespace: 'default',
      generateName: 'game-',
      annotations: { 'agones.dev/sdk-version': VERSION },
      finalizers: ['agones.dev/controller'],
    });
    expect(spec).toMatchObject({
      container: 'game',
      ports: [{ portPolicy: 'Dynamic', range: 'default', protocol: 'UDP', container: 'game' }],
      health: { initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3 },
      scheduling: 'Packed',
      sdkServer: { logLevel: 'Info', grpcPort: 9357, httpPort: 9358 },
    });
    expect(status).toEqual({
      state: 'PortAllocation',
      players: { count: 0, capacity: 0 },
      counters: { rooms: { count: 0, capacity: 1000 } },
      lists: { crew: { capacity: 4, values: [] } },
      eviction: { safe: 'Never' },
      immutableReplicas: 1,
    });
  });

  test('admitting twice changes nothing more', () => {
    const once = create();
    expect(admitted(GAME_SERVERS, once)).toEqual(once);
  });

  test("Go's zero values and nulls mean unset", () => {
    const zeros = { portPolicy: '', protocol: '', range: '', hostPort: 0, name: 'default' };
    const fromGo = create({
      creationTimestamp: null,
      spec: { ...ports(zeros), scheduling: '', health: { failureThreshold: 0 }, sdkServer: {}, counters: null },
      status: { state: '', ports: null, reservedUntil: null, players: null },
    });
    expect(fromGo).toEqual(create());
  });

  test.each([
    { rule: 'a server with no port to draw starts in Creating', spec: { ports: [] }, has: { state: 'Creating' } },
    { rule: 'a given state is kept', status: { state: 'Ready' }, has: { state: 'Ready' } },
    {
      rule: 'players get their capacity',
      spec: { players: { initialCapacity: 8 } },
      has: { players: { capacity: 8 } },
    },
    {
      rule: 'a capacity of 0 is kept',
      spec: { counters: { a: { capacity: 0 } } },
      has: { counters: { a: { capacity: 0 } } },
    },
    {
      rule: 'a Pod that is safe to evict makes its server so',
      spec: {
        template: {
          ...pod().template,
          metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' } },
        },
      },
      has: { eviction: { safe: 'Always' } },
    },
  ])('$rule', ({ spec, status, has }) => expect(create({ spec, status }).status).toMatchObject(has));

  test('`__proto__` and `constructor` are keys like any other', () => {
    const counters = (count) => JSON.parse(`{"__proto__": {"count": ${count}}, "constructor": {}}`);
    expect(JSON.stringify(create({ spec: { counters: counters(2) } }).status.counters)).toBe(
      '{"__proto__":{"count":2,"capacity":1000},"constructor":{"count":0,"capacity":1000}}',
    );
    expect(faultsOf(() => create({ spec: { counters: counters(-1) } }))).toEqual([
      'Invalid spec.counters[__proto__].count',
    ]);
  });
});

test.each([
  ['the only container overrides `container`', { container: 'other' }, []],
  ['several containers need `container`', TWO_CONTAINERS, ['Required spec.container', 'Invalid spec.container']],
  [
    '`container` must exist',
    { ...TWO_CONTAINERS, container: 'x' },
    ['Invalid spec.container', 'Invalid spec.ports[0].container'],
  ],
  [
    'a port may be a sidecar’s',
    { ...ports({ container: 's' }), ...pod({ initContainers: [{ name: 's', restartPolicy: 'Always' }] }) },
    [],
  ],
  [
    'a port may not be an init container’s',
    { ...ports({ container: 's' }), ...pod({ initContainers: [{ name: 's' }] }) },
    ['Invalid spec.ports[0].container'],
  ],
  [
    'Dynamic needs a containerPort and takes no hostPort',
    { ports: [{ hostPort: 1 }] },
    ['Required spec.ports[0].containerPort', 'Forbidden spec.ports[0].hostPort'],
  ],
  [
    'Passthrough takes no containerPort',
    ports({ portPolicy: 'Passthrough' }),
    ['Required spec.ports[0].containerPort'],
  ],
  ['Static needs a hostPort', ports({ portPolicy: 'Static' }), ['Required spec.ports[0].hostPort']],
  [
    'None needs a containerPort and takes no hostPort',
    { ports: [{ portPolicy: 'None', hostPort: 1 }] },
    ['Required spec.ports[0].containerPort', 'Forbidden spec.ports[0].hostPort'],
  ],
  ['None may be TCPUDP', ports({ portPolicy: 'None', protocol: 'TCPUDP' }), []],
  ['a range must exist', ports({ range: 'constructor' }), ['NotSupported spec.ports[0].range']],
  ['port names differ', ports({ name: 'a' }, { name: 'a' }), ['Duplicate spec.ports[1].name']],
  [
    'port names differ once TCPUDP is expanded',
    ports({ name: 'a', protocol: 'TCPUDP' }, { name: 'a-tcp' }),
    ['Duplicate spec.ports[1].name'],
  ],
  [
    'a host port serves each protocol once',
    ports(...['TCP', 'UDP', 'TCPUDP'].map((protocol) => ({ portPolicy: 'Static', hostPort: 9, protocol }))),
    ['Duplicate spec.ports[2].hostPort'],
  ],
  ['the SDK’s ports differ', { sdkServer: { grpcPort: 9358 } }, ['Duplicate spec.sdkServer.httpPort']],
  ['a count fits its capacity', { counters: { a: { count: 3, capacity: 2 } } }, ['Invalid spec.counters[a].count']],
  ['a list fits its capacity', { lists: { a: { values: ['x', 'y'], capacity: 1 } } }, ['Invalid spec.lists[a].values']],
  ['a list is a set', { lists: { a: { values: ['x', 'x'] } } }, ['Duplicate spec.lists[a].values[1]']],
  ['a list holds at most 1000', { lists: { a: { capacity: 1001 } } }, ['Invalid spec.lists[a].capacity']],
  ['there are at most 1000 counters', { counters: { ...Array(1001).fill({}) } }, ['TooMany spec.counters']],
  ['2^53 - 1 is exact', { counters: { a: { capacity: 2 ** 53 - 1 } } }, []],
  ['2^53 is not', { counters: { a: { capacity: 2 ** 53 } } }, ['Invalid spec.counters[a].capacity']],
  [
    'a zero of the wrong type is not unset',
    { scheduling: 0, sdkServer: { grpcPort: '' } },
    ['NotSupported spec.scheduling', 'Invalid spec.sdkServer.grpcPort'],
  ],
  ['a Pod needs containers', { template: { spec: {} } }, ['Required spec.template.spec.containers']],
  [
    'a Pod’s types are checked to any depth',
    pod({ affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: 'x' } } }),
    ['Invalid spec.template.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution'],
  ],
  [
    'a quantity must parse',
    game({ resources: { limits: { memory: '1GB' } } }),
    [`Invalid ${GAME}.resources.limits[memory]`],
  ],
  ['quantities compare across units', game({ resources: { limits: { cpu: 1 }, requests: { cpu: '1000m' } } }), []],
  [
    'a Pod’s labels are checked',
    { template: { ...pod().template, metadata: { labels: { a: '$' } } } },
    ['Invalid spec.template.metadata.labels'],
  ],
])('%s', (_rule, spec, faults) => expect(faultsOf(() => create({ spec }))).toEqual(faults));

test('faults in resources are worded as Kubernetes words them', () => {
  const spec = game({
    resources: { limits: { cpu: '-50m', memory: '64Mi' }, requests: { cpu: '30m', memory: '128Mi' } },
  });
  expect(refusalOf(() => create({ spec })).details.causes.map(({ field, message }) => [field, message])).toEqual([
    [`${GAME}.resources.limits[cpu]`, 'Invalid value: "-50m": must be greater than or equal to 0'],
    [`${GAME}.resources.requests`, 'Invalid value: "30m": must be less than or equal to cpu limit of -50m'],
    [`${GAME}.resources.requests`, 'Invalid value: "128Mi": must be less than or equal to memory limit of 64Mi'],
  ]);
});

test.each([
  [game({ comand: [] }), `${GAME}.comand: Forbidden: unknown field; did you mean "command"?`],
  [{ eviction: { colour: 1 } }, 'spec.eviction.colour: Forbidden: unknown field; the fields here are safe'],
  [game({ args: [7] }), `${GAME}.args[0]: Invalid value: "number": must be of type string; put it in quotes`],
])('a refusal gives the path and the remedy: %#', (spec, fault) =>
  expect(refusalOf(() => create({ name: 'a', spec })).message).toBe(`GameServer.agones.dev "a" is invalid: ${fault}`),
);

test('unknown fields can be kept, but only in the Pod template', () => {
  const options = { keepUnknownPodFields: true };
  expect(create({ spec: game({ novel: 1 }) }, options).spec.template.spec.containers[0].novel).toBe(1);
  expect(faultsOf(() => create({ spec: { novel: 1 } }, options))).toEqual(['Forbidden spec.novel']);
});

test('the runtime’s checks see the defaulted spec, unless the server runs elsewhere', () => {
  const extraChecks = ({ container }, path) => [{ reason: 'Forbidden', field: `${path}.${container}`, message: '' }];
  const dev = { annotations: { 'agones.dev/dev-address': '::1' }, spec: ports({ portPolicy: 'Static', hostPort: 9 }) };
  expect(faultsOf(() => create({}, { extraChecks }))).toEqual(['Forbidden spec.game']);
  expect(faultsOf(() => create(dev, { extraChecks }))).toEqual([]);
});

test('a dev server needs an IP address and Static ports', () => {
  expect(faultsOf(() => create({ annotations: { 'agones.dev/dev-address': 'laptop' } }))).toEqual([
    'Invalid metadata.annotations.agones.dev/dev-address',
    'Required spec.ports[0].hostPort',
    'Required spec.ports[0].portPolicy',
  ]);
});

describe('an update', () => {
  const previous = create({ name: 'a' });
  const update = (changes) => admitted(GAME_SERVERS, { ...previous, ...changes }, { previous });

  test('may hold a drawn host port and any state, and gains no finalizer', () => {
    const changes = {
      metadata: { name: 'a' },
      spec: { ...previous.spec, ports: [{ ...previous.spec.ports[0], hostPort: 7001 }] },
      status: { ...previous.status, state: 'Allocated' },
    };
    expect(update(changes)).toEqual({ ...previous, ...changes });
  });

  test('keeps the scale that Go clients drop', () => {
    expect(update({ status: { state: 'Ready' } }).status.immutableReplicas).toBe(1);
  });

  test.each([
    [{ state: 'Sleepy' }, 'NotSupported status.state'],
    [undefined, 'Required status.state'],
  ])('with the status %j is refused', (status, fault) => expect(faultsOf(() => update({ status }))).toEqual([fault]));
});
