// `node bench/soak.mjs`. Matches come and go at a steady rate, while memory and file handles should stay flat.
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { ask, open } from './load.mjs';
import { numbered, PROTOCOLS } from './protocols.mjs';
import { withRegatta } from './regatta.mjs';
import { begin, fail, figure, report, wholeNumber } from './terminal.mjs';

const MATCH_SECONDS = 5;
/** The Fleet's spare servers last this long, which covers the time that a replacement takes. */
const SPARE_SECONDS = 15;

const { minutes, rate, runtime, dir } = new Command('node bench/soak.mjs')
  .description('Allocates, plays, shuts down and replaces servers in a new standalone Regatta.')
  .option('--minutes <n>', 'how long to run', wholeNumber, 30)
  .option('--rate <n>', 'matches a second', wholeNumber, 20)
  .addOption(new Option('--runtime <name>', 'how games run').choices(['simulated', 'process']).default('simulated'))
  .option('--dir <folder>', 'where to keep data', tmpdir())
  .parse()
  .opts();

async function soak(regatta) {
  await regatta.scaleTo(rate * (MATCH_SECONDS + SPARE_SECONDS));
  const session = await open(regatta.target);
  const bodyOf = numbered(PROTOCOLS.grpc.toBody(regatta.target));
  const inPlay = new Set();
  const matches = new Set();
  const failures = [];
  let played = 0;

  async function play(index) {
    const { name, failure } = await ask(session, PROTOCOLS.grpc, bodyOf(index));
    if (!name) throw new Error(failure);
    if (inPlay.has(name)) throw new Error(`${name} was handed out twice`);
    inPlay.add(name);
    await sleep(MATCH_SECONDS * 1000);
    inPlay.delete(name);
    await regatta.shutDown(name);
    played++;
  }

  for (let minute = 1, index = 0; minute <= minutes; minute++) {
    for (let second = 0; second < 60; second++) {
      for (let started = 0; started < rate; started++) {
        const match = play(index++).catch(({ message }) => failures.push(message));
        matches.add(match);
        match.then(() => matches.delete(match));
      }
      await sleep(1000);
    }
    const held = regatta.privateMiB()
      ? [`${figure(regatta.privateMiB())} MiB of private memory`, `${regatta.fileHandles()} file handles`]
      : [];
    report(
      `Minute ${minute}: ${figure(played)} matches`,
      ...held,
      `${figure(regatta.databaseMiB(), 1)} MiB of database`,
    );
  }
  await Promise.all(matches);
  session.destroy();
  if (failures.length > 0) fail(`${figure(failures.length)} matches failed; the first: ${failures[0]}`);
}

begin();
await withRegatta(dir, soak, runtime);
