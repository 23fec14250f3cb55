import { hasReason } from '../domain/errors.ts';
import { type Clock, sleep, systemClock } from '../ports/clock.ts';
import { Failure } from '../terminal/failure.ts';
import type { Connection } from './connection.ts';

const ASK_EVERY_MS = 5000;
/** Long enough for a restart. */
const LONGEST_SILENCE_MS = 60_000;

/** The deadline of a command that may rightly wait for hours. Rejects once the server has stopped answering. */
export async function failOnSilence(
  { client }: Pick<Connection, 'client'>,
  signal: AbortSignal,
  clock: Clock = systemClock,
): Promise<void> {
  let answeredAtMs = clock.monotonicMs();
  for (await sleep(clock, ASK_EVERY_MS, signal); !signal.aborted; await sleep(clock, ASK_EVERY_MS, signal)) {
    const error: unknown = await client.request({ path: '/version', signal }).catch((caught) => caught);
    // A refusal is an answer too.
    if (!hasReason(error, 'ServiceUnavailable')) answeredAtMs = clock.monotonicMs();
    else if (clock.monotonicMs() - answeredAtMs >= LONGEST_SILENCE_MS) {
      throw new Failure('unreachable', `gave up after a minute with no answer: ${error.message}`);
    }
  }
}
