// How quick the dashboard's page is with many servers. It needs `chromium` on the PATH.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { chromium } from 'playwright-core';
import { PROGRAM, withRegatta } from './regatta.mjs';
import { begin, figure, report, wholeNumber } from './terminal.mjs';

const { servers, compare } = program
  .option('--servers <count>', 'simulated ones', wholeNumber, 20_000)
  .option('--compare <file>', "another build's regatta.js, whose dashboard is measured too")
  .parse()
  .opts();

const ALLOCATIONS = '/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations';
const CHURN = { allocations: 50, pauseMs: 100 };

async function measurePage(regatta, page, link) {
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuMs = async () =>
    1000 * (await session.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value;
  const cpuOf = async (work) => {
    const before = await cpuMs();
    await work();
    return (await cpuMs()) - before;
  };
  const untilRows = (count) => page.locator(`[role=grid][aria-rowcount="${count + 1}"]`).waitFor({ timeout: 120_000 });

  const startMs = performance.now();
  await page.goto(link);
  await untilRows(servers);
  report(
    '  From the link to all rows',
    `${figure(performance.now() - startMs)} ms`,
    `${figure(await cpuMs())} ms of CPU`,
  );

  await page.getByRole('grid').hover();
  const churnMs = await cpuOf(async () => {
    for (let count = 0; count < CHURN.allocations; count++) {
      await regatta.create(ALLOCATIONS, {
        apiVersion: 'allocation.agones.dev/v1',
        kind: 'GameServerAllocation',
        spec: {},
      });
      await sleep(CHURN.pauseMs);
    }
  });
  report(`  ${CHURN.allocations} allocations, ${CHURN.pauseMs} ms apart`, `${figure(churnMs)} ms of CPU`);

  const text = 'bench-none';
  const searchMs = await cpuOf(async () => {
    await page.getByRole('searchbox', { name: 'Search servers' }).pressSequentially(text, { delay: 50 });
    await untilRows(0);
  });
  report('  A key typed into the search', `${figure(searchMs / text.length, 1)} ms of CPU`);
}

async function measure(regatta) {
  await regatta.scaleTo(servers);
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
  for (const file of compare ? [PROGRAM, compare] : [PROGRAM]) {
    const args = [file, 'dashboard', '--no-open', '--data-dir', regatta.dataDir];
    const dashboard = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'ignore'] });
    process.on('exit', () => dashboard.kill());
    const [link] = await once(dashboard.stdout, 'data');
    const page = await browser.newPage();
    report(`${figure(servers)} servers`, file);
    await measurePage(regatta, page, String(link).trim());
    await page.close();
    dashboard.kill();
  }
  await browser.close();
}

begin();
await withRegatta(tmpdir(), measure);
