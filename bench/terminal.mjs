// What the benchmarks' commands share.
import { availableParallelism, cpus } from 'node:os';
import { InvalidArgumentError } from 'commander';

export function wholeNumber(text) {
  if (!/^[1-9]\d{0,6}$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export const figure = (value, digits = 0) =>
  value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const report = (what, ...results) => console.log(`${what.padEnd(44)}${results.join('; ')}`);

export function fail(problem) {
  report('  FAILED', problem);
  process.exitCode = 1;
}

/** Names the machine, and turns a signal into an exit, which removes the installation. */
export function begin() {
  process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
  report('Machine', `${availableParallelism()} cores of ${cpus()[0]?.model}`, `Node.js ${process.versions.node}`);
}
