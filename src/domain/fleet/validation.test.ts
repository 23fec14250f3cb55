import { expect, test } from 'vitest';
import { admitted, faultsOf, refusalOf } from '../../../test/support/admission.ts';
import { aFleet } from '../../../test/support/objects.ts';
import { FLEETS, SETS } from '../kinds.ts';

const rolling = (rollingUpdate) => ({ strategy: { type: 'RollingUpdate', rollingUpdate } });
const ROLLING = 'spec.strategy.rollingUpdate';
const aSet = (fleet) => ({ ...aFleet(fleet), kind: 'GameServerSet' });

test('a Fleet from a Go client is defaulted, and its template is not', () => {
  const fleet = { ...aFleet({ scheduling: '', strategy: {} }), status: { replicas: 0 } };
  expect(admitted(FLEETS, fleet).spec).toEqual({
    ...fleet.spec,
    scheduling: 'Packed',
    ...rolling({ maxSurge: '25%', maxUnavailable: '25%' }),
  });
});

test.each([
  ['Recreate needs no numbers', { strategy: { type: 'Recreate' } }, []],
  [
    'a share is 1 or more',
    rolling({ maxSurge: 0, maxUnavailable: '100%' }),
    [`Invalid ${ROLLING}.maxUnavailable`, `Invalid ${ROLLING}.maxSurge`],
  ],
  ['text must end in %', rolling({ maxSurge: '25' }), [`Invalid ${ROLLING}.maxSurge`]],
  ['replicas are not negative', { replicas: -1 }, ['Invalid spec.replicas']],
  [
    'causes come in the order name, strategy, template spec, template metadata, overflow',
    {
      name: 'f'.repeat(64),
      ...rolling({ maxSurge: 0 }),
      server: { ports: [{}] },
      build: 'f'.repeat(64),
      allocationOverflow: { annotations: { $: '' } },
    },
    [
      'TooLong metadata.name',
      `Invalid ${ROLLING}.maxSurge`,
      'Required spec.template.spec.ports[0].containerPort',
      'Invalid spec.template.metadata.labels',
      'Invalid spec.allocationOverflow.annotations',
    ],
  ],
])('%s', (_rule, fleet, faults) => expect(faultsOf(() => admitted(FLEETS, aFleet(fleet)))).toEqual(faults));

test('the surge annotation is true or false', () => {
  const fleet = { ...aFleet(), metadata: { name: 'a', annotations: { 'regatta.dev/surge-when-allocated': 'yes' } } };
  expect(faultsOf(() => admitted(FLEETS, fleet))).toEqual([
    'Invalid metadata.annotations[regatta.dev/surge-when-allocated]',
  ]);
});

test.each([undefined, { type: '' }])('an update with the strategy %j is refused', (strategy) => {
  const { details } = refusalOf(() => admitted(FLEETS, aFleet({ strategy }), { previous: aFleet() }));
  expect(details.causes).toEqual([
    {
      reason: 'FieldValueNotSupported',
      field: 'spec.strategy.type',
      message: expect.stringMatching(/supported values: "RollingUpdate", "Recreate"; .*add "strategy: /),
    },
  ]);
});

test('an update may switch to RollingUpdate without giving its numbers', () => {
  const previous = aFleet({ strategy: { type: 'Recreate' } });
  expect(admitted(FLEETS, aFleet(rolling()), { previous }).spec.strategy.rollingUpdate.maxSurge).toBe('25%');
});

test('a Fleet whose port range is gone can be scaled, but not given a new build', () => {
  const update = (changes) => () =>
    admitted(FLEETS, aFleet({ ...rolling(), ...changes }), { previous: aFleet(), portRanges: {} });
  expect(faultsOf(update({ replicas: 5 }))).toEqual([]);
  expect(faultsOf(update({ build: 'two' }))).toEqual(['NotSupported spec.template.spec.ports[0].range']);
});

test('a status is checked only when it is what is written', () => {
  const fleet = { ...aFleet(rolling()), status: { replicas: -1 } };
  expect(faultsOf(() => admitted(FLEETS, fleet, { previous: fleet }))).toEqual([]);
  expect(faultsOf(() => admitted(FLEETS, fleet, { previous: fleet, subresource: 'status' }))).toEqual([
    'Invalid status.replicas',
  ]);
});

test.each([
  [
    'a new set’s template is checked',
    { server: { ports: [{}] } },
    undefined,
    ['Required spec.template.spec.ports[0].containerPort'],
  ],
  ['a set can be scaled by a Go client', { replicas: 2, server: { health: {} } }, aSet(), []],
  ['a set’s template cannot change', { build: 'two' }, aSet(), ['Invalid spec.template']],
])('%s', (_rule, set, previous, faults) =>
  expect(faultsOf(() => admitted(SETS, aSet(set), { previous }))).toEqual(faults),
);
