// The cases of the wide run. Each has a new installation, multiplies its sizes by `scale`, and hands its steps to `time`.
import { distributedFleet, manyFleets, oneLargeFleet, realProcesses } from './wide-fleets.mjs';
import { demandOnManyFleets, labelsAndChurn, longLists, skillMatching } from './wide-requests.mjs';

export const CASES = {
  manyFleets: { run: manyFleets },
  oneLargeFleet: { run: oneLargeFleet },
  distributedFleet: { run: distributedFleet },
  labelsAndChurn: { run: labelsAndChurn },
  longLists: { run: longLists },
  skillMatching: { run: skillMatching },
  demandOnManyFleets: { run: demandOnManyFleets },
  realProcesses: { run: realProcesses, runtime: 'process' },
};
