// `npm run simulate`: many seeds, or one with its trace.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { describeFailure, simulate } from './simulate.ts';

const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    from: { type: 'string', default: '1' },
    count: { type: 'string', default: '20000' },
  },
});
const [from, count] = (values.seed ? [values.seed, 1] : [values.from, values.count]).map(Number);
if (!Number.isInteger(from) || !Number.isInteger(count) || count < 1) {
  throw new Error('--seed, --from and --count take whole numbers, and --count is at least 1');
}
// Faults are errors, and their stacks are costly. A replay has them.
if (!values.seed) Error.stackTraceLimit = 0;

let failed = 0;
for (let done = 1; done <= count; done++) {
  const seed = from + done - 1;
  const { trace, failure } = await simulate(seed);
  if (values.seed) console.log(trace.join('\n'));
  if (failure) {
    failed++;
    console.log(describeFailure(seed, failure));
  }
  if (done % 1000 === 0 || done === count) console.log(`${done} seeds run, ${failed} failed`);
  await nextTurn();
}
process.exitCode = failed > 0 ? 1 : 0;
