// The games of a data folder of the process runtime, for commands that run while Regatta does not.
import { systemClock } from '../../ports/clock.ts';
import { createLineLog } from '../line-log.ts';
import type { DriverOptions } from '../machine/driver.ts';
import * as games from '../machine/supervisor.ts';
import { ProcessDriver } from './driver.ts';

const readerOf = (dataDir: string) => new ProcessDriver({ dataDir, clock: systemClock, log: createLineLog('regatta') });

export const countRunningGames = (dataDir: string) => games.countRunningGames(readerOf(dataDir), dataDir);
export const askAllSidecars = (dataDir: string) => games.askAllSidecars(readerOf(dataDir), dataDir);
export const endAllGames = (options: DriverOptions) => games.endAllGames(new ProcessDriver(options), options);
