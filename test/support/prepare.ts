import { onTestFinished } from 'vitest';
import { Regatta, type RegattaOptions } from './regatta.ts';

/** An installation that is not started yet, and is removed when the test ends. */
export function prepare(options?: RegattaOptions): Regatta {
  const regatta = new Regatta(options);
  onTestFinished(() => regatta.close());
  return regatta;
}
