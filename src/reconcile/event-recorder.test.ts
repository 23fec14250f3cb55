import { expect, test } from 'vitest';
import { FakeClock } from '../../test/support/clock.ts';
import { testLog } from '../../test/support/log.ts';
import { memoryStore } from '../../test/support/store.ts';
import { RegattaError } from '../domain/errors.ts';
import { EVENTS } from '../domain/kinds.ts';
import { EventRecorder } from './event-recorder.ts';

const server = (n) => ({ kind: 'GameServer', metadata: { namespace: 'default', name: `s${n}`, uid: `${n}` } });
const notice = (type) => ({ type, component: 'test', reason: type, message: 'text' });

test('through a flood and an outage, routine Events are shed, Warnings are not, and repeats are counted', async () => {
  const clock = new FakeClock();
  let isDown = false;
  const commit = async () => {
    if (isDown) throw new RegattaError('ServiceUnavailable', 'disk full');
  };
  const store = await memoryStore({ clock, commit });
  const recorder = new EventRecorder({ store, clock, log: testLog });
  isDown = true;
  for (let n = 0; n < 1000; n++) for (const type of ['Normal', 'Warning']) recorder.record(server(n), notice(type));
  await clock.advance(5000);
  isDown = false;
  await clock.advance(2000);
  recorder.record(server(7), notice('Warning'));
  await recorder.flush();

  const { items } = await store.list(EVENTS);
  const warnings = items.filter(({ type }) => type === 'Warning');
  expect([warnings.length, items.length - warnings.length]).toEqual([1000, 500]);
  expect(warnings.filter(({ count }) => count > 1)).toMatchObject([{ count: 2, involvedObject: { name: 's7' } }]);
});

test('routine Events trickle out during a burst, and are all written once it is over', async () => {
  const clock = new FakeClock();
  const store = await memoryStore({ clock });
  const recorder = new EventRecorder({ store, clock, log: testLog });
  const written = async () => (await store.list(EVENTS)).items.length;
  for (let n = 0; n < 200; n++) {
    recorder.record(server(n), notice('Normal'));
    await clock.advance(1);
  }
  expect(await written()).toBe(5);
  await clock.advance(100);
  expect(await written()).toBe(200);
});
