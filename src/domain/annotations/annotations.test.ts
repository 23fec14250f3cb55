import { expect, test } from 'vitest';
import { admitted, faultsOf, refusalOf } from '../../../test/support/admission.ts';
import { aFleet, aGameServer } from '../../../test/support/objects.ts';
import { admitAllocation, checkAllocationSpec } from '../allocation/spec.ts';
import { FLEETS, GAME_SERVERS } from '../kinds.ts';

const ours = (short) =>
  Object.fromEntries(Object.entries(short).map(([name, value]) => [`regatta.dev/${name}`, value]));
const tallies = { counters: { players: {} }, lists: { ids: {} } };
const aServerWith = (annotations) => aGameServer({ name: 'one', annotations, spec: tallies });

function aFleetWith(annotations) {
  const fleet = aFleet({ server: tallies, strategy: { type: 'Recreate' } });
  fleet.spec.template.metadata.annotations = annotations;
  return fleet;
}

const PLACES = {
  server: (annotations) => admitted(GAME_SERVERS, aServerWith(annotations)),
  template: (annotations) => admitted(FLEETS, aFleetWith(annotations)),
  fleet: (annotations) => admitted(FLEETS, { ...aFleet(), metadata: { name: 'harbor', annotations } }),
  pod: (annotations) => {
    const server = aGameServer();
    server.spec.template.metadata = { annotations };
    return admitted(GAME_SERVERS, server);
  },
  allocation: (annotations) => checkAllocationSpec({ metadata: { annotations } }, 'default'),
};

test.each([
  ['server', ours({ 'max-duraton': '2h' }), 'did you mean "regatta.dev/max-duration"?'],
  ['template', ours({ 'idle-timeout': '2h' }), 'did you mean "regatta.dev/idle"?'],
  ['allocation', ours({ noshow: '2m' }), 'did you mean "regatta.dev/no-show"?'],
  ['server', { 'regata.dev/notify': 'hook' }, 'did you mean "regatta.dev/notify"?'],
  ['fleet', ours({ colour: 'red' }), 'here Regatta reads regatta.dev/surge-when-allocated'],
  ['server', ours({ 'sdk-allowed-origin': '*' }), 'did you mean "regatta.dev/sdk-allowed-origins"?'],
  ['server', ours({ 'max-duration': '2 hours' }), 'did you mean "2h"?'],
  ['allocation', ours({ idle: '90' }), 'did you mean "90s"?'],
  ['template', ours({ 'max-duration': '1d' }), 'did you mean "24h"?'],
  ['template', ours({ 'max-duration': '0s' }), 'must be a positive duration'],
  ['server', ours({ restart: 'Always' }), 'did you mean "always"?'],
  ['template', ours({ restart: 'always' }), "it belongs on a GameServer's metadata"],
  ['fleet', ours({ 'max-duration': '2h' }), "a Fleet's spec.template.metadata"],
  ['pod', ours({ 'without-sdk': 'true' }), "it belongs on a GameServer's metadata"],
  ['allocation', ours({ notify: 'hook' }), 'it has no effect here'],
  ['allocation', ours({ 'node-lost': 'x' }), 'only Regatta writes this'],
  ['template', ours({ notify: 'https://example.com' }), 'must be the name of a Secret'],
  ['template', ours({ idle: '5m' }), 'it needs regatta.dev/players or regatta.dev/query'],
  ['server', ours({ players: 'players' }), 'must be "counter:NAME"'],
  ['server', ours({ players: 'counter:player' }), 'did you mean "counter:players"?'],
  ['template', ours({ players: 'list:players' }), 'spec.lists has no such entry'],
])('on a %s, %j is refused', (place, annotations, advice) => {
  const causes = refusalOf(() => PLACES[place](annotations))?.details.causes;
  expect(causes).toEqual([expect.objectContaining({ message: expect.stringContaining(advice) })]);
  expect(causes[0].field).toContain(`annotations[${Object.keys(annotations)[0]}]`);
});

test.each([
  ['template', ours({ players: 'list:ids', idle: '5m', 'no-show': '90s', notify: 'hook' })],
  ['server', ours({ players: 'player-tracking', idle: '5m' })],
  ['server', ours({ failure: 'It crashed', 'sdk-write': 'a', receipts: '', fence: 'b' })],
  ['allocation', ours({ idle: 'never', 'max-duration': '2h45m' })],
  ['pod', { 'registry.example.com/idle': 'soon' }],
])('on a %s, %j passes', (place, annotations) => {
  expect(faultsOf(() => PLACES[place](annotations))).toEqual([]);
});

test('a fault that is already stored does not block a write, but a new one does', () => {
  const stored = ours({ colour: 'red', idle: 'soon' });
  const previous = aFleetWith(stored);
  const update = (annotations) => () => admitted(FLEETS, aFleetWith(annotations), { previous });
  expect(faultsOf(update({ ...stored, note: 'new build' }))).toEqual([]);
  expect(faultsOf(update({ ...stored, ...ours({ idle: 'later' }) }))).toHaveLength(1);
});

test('an update of a GameServer is checked too', () => {
  const previous = admitted(GAME_SERVERS, aServerWith({}));
  const next = { ...previous, metadata: { ...previous.metadata, annotations: ours({ 'max-duration': '2' }) } };
  expect(faultsOf(() => admitted(GAME_SERVERS, next, { previous }))).toHaveLength(1);
});

test("a limit in the allocation's own annotations reaches the request", () => {
  const annotations = ours({ 'max-duration': '2h' });
  const body = { apiVersion: 'allocation.agones.dev/v1', kind: 'GameServerAllocation', metadata: { annotations } };
  expect(admitAllocation(body, 'default').request.metadata).toEqual({ annotations });
});
