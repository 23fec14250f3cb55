import { rootCertificates } from 'node:tls';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { admitted, faultsOf, refusalOf } from '../../../test/support/admission.ts';
import { aFleet, aGameServer } from '../../../test/support/objects.ts';
import { admitAllocation } from '../allocation/spec.ts';
import { withPorts } from '../gameserver/ports.ts';
import { EVENTS, FLEETS, GAME_SERVERS, NAMESPACES, NODES, POLICIES, SECRETS } from '../kinds.ts';

const named = (fields) => ({ metadata: { name: 'a' }, ...fields });
const owner = { apiVersion: 'v1', kind: 'Node', name: 'a', uid: '1', controller: true };

test.each([
  ['a name is needed', NODES, {}, ['Required metadata.name']],
  ['a prefix may end in a dash', NODES, { metadata: { generateName: 'a-' } }, []],
  ['a prefix is checked', NODES, { metadata: { generateName: 'A-' } }, ['Invalid metadata.generateName']],
  ['a Namespace has no dot', NAMESPACES, { metadata: { name: 'a.b' } }, ['Invalid metadata.name']],
  ['the kind must match', NODES, named({ kind: 'Pod' }), ['NotSupported kind']],
  ['labels are checked', NODES, { metadata: { name: 'a', labels: { a: 'b c' } } }, ['Invalid metadata.labels']],
  [
    'annotations are bounded',
    NODES,
    { metadata: { name: 'a', annotations: { a: 'é'.repeat(140_000) } } },
    ['TooLong metadata.annotations'],
  ],
  [
    'there is one controller',
    NODES,
    { metadata: { name: 'a', ownerReferences: [owner, owner] } },
    ['Invalid metadata.ownerReferences'],
  ],
  [
    'a Namespace may come from Go',
    NAMESPACES,
    { metadata: { name: 'a', creationTimestamp: null }, spec: {}, status: {} },
    [],
  ],
  [
    'an Event may come from Go',
    EVENTS,
    named({ involvedObject: {}, source: {}, eventTime: null, reportingInstance: '' }),
    [],
  ],
  ['an Event is about something', EVENTS, named(), ['Required involvedObject']],
  ['a Secret’s keys are file names', SECRETS, named({ stringData: { '../a': '' } }), ['Invalid data[../a]']],
  ['a Secret is bounded', SECRETS, named({ stringData: { a: 'x'.repeat(2 ** 20 + 1) } }), ['TooLong data']],
  [
    'a TLS Secret has both halves',
    SECRETS,
    named({ type: 'kubernetes.io/tls', data: { 'tls.crt': '' } }),
    ['Required data[tls.key]'],
  ],
])('%s', (_rule, kind, object, faults) => expect(faultsOf(() => admitted(kind, object))).toEqual(faults));

describe('a Secret', () => {
  test('has its stringData folded into data', () => {
    const secret = admitted(SECRETS, named({ data: { a: btoa('old'), b: btoa('kept') }, stringData: { a: 'new' } }));
    expect(secret).toEqual(
      named({ apiVersion: 'v1', kind: 'Secret', type: 'Opaque', data: { a: btoa('new'), b: btoa('kept') } }),
    );
  });

  test('is never quoted in its refusal', () => {
    const error = refusalOf(() => admitted(SECRETS, named({ data: { a: 'hunter2!' }, stringData: { b: 424242 } })));
    expect(error.details.causes).toHaveLength(2);
    expect(error.message).not.toMatch(/hunter2|424242/);
  });

  test('that is immutable stays so', () => {
    const previous = admitted(SECRETS, named({ immutable: true, stringData: { a: 'x' } }));
    expect(faultsOf(() => admitted(SECRETS, previous, { previous }))).toEqual([]);
    expect(faultsOf(() => admitted(SECRETS, named({ type: 'other' }), { previous }))).toEqual([
      'Invalid type',
      'Forbidden immutable',
      'Forbidden data',
    ]);
  });
});

describe('an allocation policy', () => {
  const aPolicy = (connection) =>
    named({ spec: { priority: 1, weight: 0, connectionInfo: { namespace: 'default', ...connection } } });

  test.each([
    ['with no endpoints', { clusterName: '', secretName: '' }],
    ['with empty endpoints', { allocationEndpoints: [] }],
    [
      'with endpoints and a CA',
      { allocationEndpoints: ['eu', '10.0.0.1:443', '[::1]:8443'], serverCa: btoa(rootCertificates[0]) },
    ],
  ])('%s is stored unchanged', (_what, connection) =>
    expect(admitted(POLICIES, aPolicy(connection)).spec).toEqual(aPolicy(connection).spec),
  );

  test.each(['', 'https://eu', 'eu/path', 'eu:70000', '::1', 'a b'])('with the endpoint %j is refused', (endpoint) =>
    expect(faultsOf(() => admitted(POLICIES, aPolicy({ allocationEndpoints: [endpoint] })))).toEqual([
      'Invalid spec.connectionInfo.allocationEndpoints[0]',
    ]),
  );

  test('with a CA that is no certificate is refused', () => {
    expect(faultsOf(() => admitted(POLICIES, aPolicy({ serverCa: btoa('x') })))).toEqual([
      'Invalid spec.connectionInfo.serverCa',
    ]);
  });
});

test('a refusal stays small however much is wrong', () => {
  const spec = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`${index}`.repeat(200), 1]));
  const { message, details } = refusalOf(() => admitted(GAME_SERVERS, aGameServer({ spec })));
  expect(details.causes).toHaveLength(100);
  expect(message.length).toBeLessThan(8000);
});

const pathsIn = (value) =>
  typeof value === 'object'
    ? [[], ...Object.keys(value).flatMap((key) => pathsIn(value[key]).map((path) => [key, ...path]))]
    : [[]];

const withValueAt = (value, [key, ...rest], replacement) =>
  key === undefined
    ? replacement
    : Object.assign(structuredClone(value), { [key]: withValueAt(value[key], rest, replacement) });

const server = { counters: { a: { count: 1 } }, lists: { a: { values: ['x'] } } };
const selector = {
  matchLabels: { a: 'b' },
  labelSelector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] }] },
};

test.each([
  ['GameServer', admitted(GAME_SERVERS, aGameServer({ spec: server })), (object) => admitted(GAME_SERVERS, object)],
  ['Fleet', admitted(FLEETS, aFleet({ server })), (object) => admitted(FLEETS, object, { previous: aFleet() })],
  [
    'allocation',
    named({ spec: { selectors: [selector], metadata: { annotations: { a: 'b' } } } }),
    (object) => admitAllocation(object, 'default'),
  ],
])('any value, anywhere in a %s, is admitted or refused with a cause, and is left as it was', (_kind, valid, admit) => {
  const anyValue = fc.oneof(fc.constantFrom(null, '', 0, [], {}, [null]), fc.jsonValue({ maxDepth: 2 }));
  const property = fc.property(fc.constantFrom(...pathsIn(valid)), anyValue, (path, value) => {
    const object = withValueAt(valid, path, value);
    const before = JSON.stringify(object);
    expect(refusalOf(() => admit(object))?.details.causes).not.toEqual([]);
    expect(JSON.stringify(object)).toBe(before);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

describe('a GameServer that is applied again', () => {
  const ports = [
    { name: 'both', protocol: 'TCPUDP', containerPort: 1 },
    { name: 'through', portPolicy: 'Passthrough' },
    { name: 'fixed', portPolicy: 'Static', containerPort: 2, hostPort: 9000 },
  ];
  const created = admitted(GAME_SERVERS, aGameServer({ spec: { ports } }));
  const running = { ...created, spec: withPorts(created.spec, (_, index) => 7000 + index) };
  const portsAfter = (previous, written) =>
    admitted(GAME_SERVERS, { ...previous, spec: { ...previous.spec, ports: written } }, { previous }).spec.ports;

  test.each([
    ['keeps the defaults of ports that it still waits for', created],
    ['keeps the ports that it was given', running],
  ])('%s', (_, previous) => expect(portsAfter(previous, ports)).toEqual(previous.spec.ports));

  test('takes a real change as it is written', () => {
    expect(portsAfter(running, [{ ...ports[0], hostPort: 7500 }, ...ports.slice(1)])).toMatchObject([
      { name: 'both', hostPort: 7500 },
      ...ports.slice(1),
    ]);
  });
});

test('a server whose annotations have outgrown their limit can change its state, but not grow', () => {
  const stored = admitted(GAME_SERVERS, aGameServer({ name: 'a' }));
  const previous = { ...stored, metadata: { ...stored.metadata, annotations: { seats: 'x'.repeat(280_000) } } };
  const faultsAfter = (change) => faultsOf(() => admitted(GAME_SERVERS, { ...previous, ...change }, { previous }));
  expect(faultsAfter({ status: { ...previous.status, state: 'Shutdown' } })).toEqual([]);
  const annotations = { ...previous.metadata.annotations, more: 'x' };
  expect(faultsAfter({ metadata: { ...previous.metadata, annotations } })).toEqual(['TooLong metadata.annotations']);
});
