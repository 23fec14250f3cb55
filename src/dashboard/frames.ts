import { isSameJson } from '../domain/helpers/equal.ts';
import { sleep, systemClock } from '../ports/clock.ts';
import { HEARTBEAT_MS } from './protocol.ts';

const FRAME_MS = 250;

/** Gives a function that passes a value on only if it differs from the one before. */
export function onlyChanges<T>(): (value: T) => T | undefined {
  let last: T | undefined;
  return (value) => {
    if (isSameJson(value, last)) return undefined;
    last = value;
    return value;
  };
}

/** JSON lines. A frame is made only when the reader can take one, so a slow reader gets fewer and nothing queues. */
export async function* toLines(nextFrame: () => object, signal: AbortSignal): AsyncGenerator<string> {
  let quietMs = HEARTBEAT_MS;
  while (!signal.aborted) {
    const line = JSON.stringify(nextFrame());
    if (line !== '{}' || quietMs >= HEARTBEAT_MS) {
      quietMs = 0;
      yield `${line}\n`;
    }
    await sleep(systemClock, FRAME_MS, signal);
    quietMs += FRAME_MS;
  }
}
