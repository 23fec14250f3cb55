import { expect, test } from 'vitest';
import { FakeClock } from '../../test/support/clock.ts';
import { aGameServer } from '../../test/support/objects.ts';
import { RegattaError } from '../domain/errors.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import { withRecoveryPause } from './recovery-pause.ts';

function aStore(seesSidecars) {
  const clock = new FakeClock();
  const link = { isDown: false, updatedAtMs: [] };
  const call = async () => {
    if (link.isDown) throw new RegattaError('ServiceUnavailable', 'the store is away');
  };
  const update = () => call().then(() => link.updatedAtMs.push(clock.monotonicMs()));
  const store = withRecoveryPause({ watch: call, patch: call, update }, { clock, seesSidecars });
  return {
    clock,
    link,
    write: (state) => store.update(GAME_SERVERS, aGameServer({ status: { state } })),
    async failFor(seconds, verb) {
      link.isDown = true;
      for (let second = 0; second <= seconds; second++) {
        if (second > 0) await clock.advance(1000);
        await store[verb](GAME_SERVERS).catch(() => {});
      }
      link.isDown = false;
    },
  };
}

test.each([
  { rule: 'an allocation waits after an outage', seconds: 6, state: 'Allocated', waitMs: 4000 },
  { rule: 'so does a scale-down', seconds: 6, state: 'Shutdown', waitMs: 4000 },
  { rule: 'a short outage costs less', seconds: 1, state: 'Allocated', waitMs: 2000 },
  { rule: 'a single failure costs nothing', seconds: 0, state: 'Allocated', waitMs: 0 },
  { rule: 'a dead server is withdrawn at once', seconds: 6, state: 'Unhealthy', waitMs: 0 },
  {
    rule: 'where sidecars are seen, one that failed is waited for',
    seen: 'patch',
    seconds: 6,
    state: 'Allocated',
    waitMs: 2200,
  },
  { rule: 'and nothing else is', seen: 'watch', seconds: 6, state: 'Allocated', waitMs: 0 },
])('$rule', async ({ seen, seconds, state, waitMs }) => {
  const { clock, link, write, failFor } = aStore(seen !== undefined);
  await failFor(seconds, seen ?? 'watch');
  const backAtMs = clock.monotonicMs();
  await Promise.all([write(state), clock.advance(10_000)]);
  expect(link.updatedAtMs).toEqual([backAtMs + waitMs]);
});

test('an allocation that waits is refused, unwritten, if the outage goes on', async () => {
  const { link, write, failFor } = aStore(false);
  await failFor(6, 'watch');
  const outcome = write('Allocated').catch((error) => error);
  await failFor(1, 'watch');
  expect(await outcome).toMatchObject({ reason: 'ServiceUnavailable', message: 'the store is away' });
  expect(link.updatedAtMs).toEqual([]);
});
