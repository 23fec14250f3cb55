import { startEmbeddedStore } from '../../src/adapters/embedded/open.ts';
import { systemClock } from '../../src/ports/clock.ts';
import { testLog } from './log.ts';

/** The embedded store with a journal that keeps nothing. */
export const memoryStore = ({ clock = systemClock, random = Math.random, commit = async () => {} } = {}) =>
  startEmbeddedStore({
    journal: { commit, close: async () => {} },
    contents: { version: 1, objects: [] },
    clock,
    random,
    log: testLog,
  });
