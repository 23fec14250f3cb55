// Runs each case at a small and a tenfold size. Ten times the work should take no more than ten times the CPU, and
// should keep no allocation waiting.
import { whileAsking } from './load.mjs';
import { PROTOCOLS } from './protocols.mjs';
import { aFleet, FLEETS, RUN_GAME, withRegatta } from './regatta.mjs';
import { fail, figure, report } from './terminal.mjs';
import { CASES } from './wide-cases.mjs';

const matchLabels = { 'agones.dev/fleet': 'probe' };
/** Takes the same server again and again. Each time is a durable write, and the Fleet never runs out. */
const PROBE = JSON.stringify({ gameServerSelectors: [{ matchLabels, gameServerState: 'ALLOCATED' }, { matchLabels }] });

function measure(dir, { run, runtime }, scale) {
  const use = async (regatta) => {
    await regatta.create(FLEETS, aFleet('probe', 1, { game: RUN_GAME }));
    await regatta.whenReady('probe', 1);
    const rows = [];
    async function time(what, action) {
      const row = { what };
      const timed = async () => {
        const [startMs, startCpuMs] = [performance.now(), regatta.cpuMs()];
        await action();
        Object.assign(row, { wallMs: performance.now() - startMs, cpuMs: regatta.cpuMs() - startCpuMs });
      };
      const { worstMs, firstFailure } = await whileAsking(regatta.target, PROTOCOLS.rest, () => PROBE, timed);
      if (firstFailure) fail(`an allocation got no server during "${what}": ${firstFailure}`);
      rows.push({ ...row, worstMs });
    }
    await run({ regatta, scale, time });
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
