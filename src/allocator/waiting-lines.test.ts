import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesRequest } from '../domain/allocation/match.ts';
import { WaitingLines } from './waiting-lines.ts';

const rating = fc.nat(300);
const map = fc.constantFrom('reef', 'cove');
const aWindow = fc
  .tuple(rating, fc.integer({ min: -1, max: 20 }))
  .map(([min, width]) => [min, Math.max(0, min + width)]);
const aSelector = fc.tuple(map, aWindow, fc.nat(30)).map(([map, [min, max], dice]) => {
  const room = { minAvailable: min, maxAvailable: max };
  const rating = dice % 2 ? room : { minCount: min, maxCount: max };
  return { gameServerState: 'Ready', matchLabels: { map }, ...(dice ? { counters: { rating } } : { players: room }) };
});
const aRequest = fc.record({
  namespace: fc.constant('default'),
  selectors: fc.array(aSelector, { minLength: 1, maxLength: 2 }),
});
const aServer = fc.tuple(map, rating, fc.boolean()).map(([map, count, hasPlayers]) => ({
  metadata: { namespace: 'default', labels: { map } },
  status: {
    state: 'Ready',
    counters: count % 10 ? { rating: { count, capacity: 300 } } : undefined,
    players: hasPlayers ? { count, capacity: 300 } : undefined,
  },
}));

test('a server goes to the oldest waiter that it fits, however many wait with bounds of their own', () => {
  const steps = fc.array(fc.tuple(aRequest, aServer), { minLength: 300, maxLength: 300 });
  const property = fc.property(fc.noShrink(fc.noBias(steps)), (steps) => {
    const lines = new WaitingLines();
    const waiting = new Set();
    for (const [arrival, [request, server]] of steps.entries()) {
      const waiter = { arrival };
      waiting.add({ request, waiter, line: lines.join(request, waiter) });
      const oldest = [...waiting].find((other) => matchesRequest(server, other.request));
      expect(lines.firstFor(server)).toBe(oldest?.waiter);
      if (waiting.delete(oldest)) lines.leave(oldest.line, oldest.waiter);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});
