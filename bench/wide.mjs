// Runs each case at a small and a tenfold size. Ten times the work should take no more than ten times the CPU, and
// should keep no allocation waiting.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { aFleet, FLEETS, RUN_GAME, withRegatta } from './regatta.mjs';
import { fail, figure, report } from './terminal.mjs';
import { CASES } from './wide-cases.mjs';

function measure(dir, { run, runtime }, scale) {
  const use = async (regatta) => {
    await regatta.create(FLEETS, aFleet('probe', 1, { game: RUN_GAME }));
    await regatta.whenReady('probe', 1);
    const probe = new Worker(new URL('wide-probe.mjs', import.meta.url), { workerData: regatta.target });
    async function tellProbe(order) {
      probe.postMessage(order);
      return (await once(probe, 'message'))[0];
    }
    const rows = [];
    async function time(what, action) {
      await tellProbe('start');
      const [startMs, startCpuMs] = [performance.now(), regatta.cpuMs()];
      await action();
      const row = { what, wallMs: performance.now() - startMs, cpuMs: regatta.cpuMs() - startCpuMs };
      const { worstMs, firstFailure } = await tellProbe('stop');
      if (firstFailure) fail(`an allocation got no server during "${what}": ${firstFailure}`);
      rows.push({ ...row, worstMs });
    }
    await run({ regatta, scale, time }).finally(() => probe.terminate());
    return rows;
  };
  return withRegatta(dir, use, runtime);
}

const columns = (...cells) => cells.map((cell) => cell.padStart(11)).join('');
const seconds = (ms) => `${figure(ms / 1000, 2)} s`;

export async function goWide(dir, cases = Object.values(CASES)) {
  if (process.platform !== 'linux') return report('Wide', 'not measured: only Linux tells CPU time');
  report('', columns('A tenth', '', 'Full size', '', 'CPU', 'Worst'));
  report('Wide, at full size', columns('wall', 'CPU', 'wall', 'CPU', 'ratio', 'allocation'));
  for (const each of cases) {
    const smallRows = await measure(dir, each, 1);
    for (const [index, large] of (await measure(dir, each, 10)).entries()) {
      const small = smallRows[index];
      const times = [small.wallMs, small.cpuMs, large.wallMs, large.cpuMs].map(seconds);
      const ratio = small.cpuMs > 0 ? `${figure(large.cpuMs / small.cpuMs, 1)}x` : '-';
      report(`  ${large.what}`, columns(...times, ratio, `${figure(Math.max(small.worstMs, large.worstMs))} ms`));
    }
  }
}
