import { expect, test } from 'vitest';
import { admitted, faultsOf } from '../../../test/support/admission.ts';
import { AUTOSCALERS } from '../kinds.ts';

const anAutoscaler = (policy, annotations) => ({
  metadata: { name: 'a', annotations },
  spec: { fleetName: 'harbor', policy },
});
const buffer = (fields) => ({ type: 'Buffer', buffer: { bufferSize: 2, maxReplicas: 10, ...fields } });
const webhook = (fields) => ({ type: 'Webhook', webhook: fields });
const schedule = (fields) => ({ type: 'Schedule', schedule: { policy: buffer(), ...fields } });
const period = (activePeriod) => schedule({ activePeriod });
const chain = (...entries) => ({ type: 'Chain', chain: entries });
const endingIn = (year) => schedule({ between: { end: `${year}-01-01T00:00:00Z` } });

test('the sync interval and the Wasm function have defaults', () => {
  const autoscaler = anAutoscaler({
    type: 'Wasm',
    wasm: { from: { url: { url: 'https://a/b' } }, function: '', hash: '' },
  });
  const { sync, policy } = admitted(AUTOSCALERS, autoscaler).spec;
  expect(sync).toEqual({ type: 'FixedInterval', fixedInterval: { seconds: 30 } });
  expect(policy.wasm).toEqual({ from: { url: { url: 'https://a/b' } }, function: 'scale' });
});

test.each([
  ...['Buffer', 'Counter', 'List', 'Webhook', 'Wasm', 'Schedule', 'Chain'].map((type) => [
    `a ${type} policy needs its block`,
    { type },
    [`Required ${type.toLowerCase()}`],
  ]),
  ['a block that is not in use is not judged', { ...buffer(), webhook: {} }, []],
  ['a buffer is at least 1', buffer({ bufferSize: 0 }), ['Invalid buffer.bufferSize']],
  ['a buffer fits the maximum', buffer({ bufferSize: 11 }), ['Invalid buffer.maxReplicas']],
  ['a minimum is 0 or holds the buffer', buffer({ minReplicas: 1 }), ['Invalid buffer.minReplicas']],
  ['a minimum fits the maximum', buffer({ minReplicas: 11 }), ['Invalid buffer.minReplicas']],
  [
    'a percentage is under 100 and needs a minimum',
    buffer({ bufferSize: '100%' }),
    ['Invalid buffer.bufferSize', 'Invalid buffer.minReplicas'],
  ],
  [
    'capacities follow the same rules',
    { type: 'List', list: { key: 'a', bufferSize: 5, maxCapacity: 4 } },
    ['Invalid list.maxCapacity'],
  ],
  ['a webhook needs an address', webhook({}), ['Required webhook']],
  [
    'a webhook has one address',
    webhook({ url: 'http://a', service: { name: 'a', namespace: 'b' } }),
    ['Duplicate webhook.url'],
  ],
  [
    'a webhook’s CA and URL must parse',
    webhook({ url: 'a:80', caBundle: btoa('x') }),
    ['Invalid webhook.caBundle', 'Invalid webhook.url'],
  ],
  ['a module needs an address', { type: 'Wasm', wasm: { from: { url: {} } } }, ['Required wasm.from.url']],
  [
    'a schedule from Go may be all zeros',
    schedule({ between: { start: null, end: null }, activePeriod: { timezone: '', startCron: '', duration: '' } }),
    [],
  ],
  ...['0 9 * * MON-FRI', '5/15 * * * ?', '@daily'].map((startCron) => [
    `${startCron} is cron`,
    period({ startCron, timezone: 'Asia/Tokyo' }),
    [],
  ]),
  ...['61 * * * *', '* * * * * *', 'TZ=UTC * * * * *'].map((startCron) => [
    `${startCron} is not cron`,
    period({ startCron }),
    ['Invalid schedule.activePeriod.startCron'],
  ]),
  [
    'a zone and a duration must parse',
    period({ timezone: 'Mars/Base', duration: '1d' }),
    ['Invalid schedule.activePeriod.timezone', 'Invalid schedule.activePeriod.duration'],
  ],
  ['a new end is in the future', endingIn(2029), ['Invalid schedule.between.end']],
  [
    'an end follows the start',
    schedule({ between: { start: '2032-01-01T00:00:00Z', end: '2031-01-01T00:00:00Z' } }),
    ['Invalid schedule.between'],
  ],
  [
    'a schedule’s buffer may exceed its bounds, as in Agones',
    schedule({ policy: { type: 'Buffer', buffer: { bufferSize: 9, minReplicas: 3, maxReplicas: 7 } } }),
    [],
  ],
  ['a schedule’s own policy is checked', schedule({ policy: { type: 'Buffer' } }), ['Required schedule.policy.buffer']],
  ['a chain is not empty', chain(), ['Required chain']],
  ['chain ids differ, the empty one too', chain(buffer(), { ...buffer(), id: '' }), ['Invalid chain']],
  ['a chain entry needs a block', chain({ type: 'Buffer' }), ['Required chain[0]', 'Required chain[0].policy.buffer']],
  ['chains do not nest', chain({ type: 'Chain' }), ['NotSupported chain[0].type']],
])('%s', (_rule, policy, faults) =>
  expect(faultsOf(() => admitted(AUTOSCALERS, anAutoscaler(policy)))).toEqual(
    faults.map((fault) => fault.replace(' ', ' spec.policy.')),
  ),
);

test('an end that passed while stored does not block an update', () => {
  const previous = anAutoscaler(chain(endingIn(2029)));
  const update = (policy) => () => admitted(AUTOSCALERS, anAutoscaler(policy), { previous });
  expect(faultsOf(update(chain({ ...buffer(), id: 'first' }, endingIn(2029))))).toEqual([]);
  expect(faultsOf(update(endingIn(2028)))).toEqual(['Invalid spec.policy.schedule.between.end']);
});

test.each([
  ['10m', 0],
  ['10', 1],
  ['', 1],
  ['-1m', 1],
])('scale-to-zero-after %j has %i faults', (text, count) => {
  const autoscaler = anAutoscaler(buffer(), { 'regatta.dev/scale-to-zero-after': text });
  expect(faultsOf(() => admitted(AUTOSCALERS, autoscaler))).toHaveLength(count);
});
