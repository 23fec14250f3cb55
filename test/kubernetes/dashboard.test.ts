import { describe, expect, test } from 'vitest';
import { button, shows, untilServing, useChromium } from '../support/dashboard.ts';
import { spawnRegatta } from '../support/regatta.ts';
import { hasTool } from '../support/tools.ts';
import { kubeconfigFor } from './accounts.ts';
import { aFleet, askGame, serversOf } from './games.ts';
import { GAMES, kubectl, leader, SYSTEM, send, useInstallation } from './installation.ts';

const start = async (kubeconfig = process.env.KUBECONFIG) =>
  (await untilServing(spawnRegatta(['dashboard', '--no-open', '-n', GAMES, '--kubeconfig', kubeconfig]))).link;

describe.skipIf(!hasTool('chromium'))('the dashboard', () => {
  useInstallation();
  const visit = useChromium();

  test('charts allocations across a change of leader, and shows the log of a Pod that is gone', async () => {
    await send('apply', aFleet('reef', 2));
    const page = await visit(await start());
    const rate = page.getByRole('figure', { name: 'Allocation rate' });
    await shows(page.getByRole('article', { name: 'Fleet reef' }), '2 of 2 can serve');
    await shows(rate, 'No allocations');
    await button(page, 'Allocate from reef').click();
    await shows(page.getByRole('log'), 'waiting for players');
    await shows(rate, /allocated\s+1/);

    const [{ metadata, status }] = (await serversOf('agones.dev/fleet=reef')).filter(
      ({ status }) => status.state === 'Allocated',
    );
    await askGame(status, 'exit 3');
    await shows(page.getByRole('complementary'), 'Failed, gone');
    await expect.poll(() => kubectl('get', 'pod', metadata.name, '--ignore-not-found')).toBe('');
    const later = await visit(await start());
    await later.getByRole('searchbox', { name: 'Search servers' }).fill(`${status.address}:${status.ports[0].port}`);
    await later.getByRole('row', { name: metadata.name }).click();
    await shows(later.getByRole('complementary'), /Why it failed.*code 3.*Warning: Unhealthy/s);
    await shows(later.getByRole('log'), 'waiting for players');

    const first = await leader();
    await kubectl('delete', 'pod', first, '-n', SYSTEM, '--wait=false');
    await expect.poll(async () => (await leader()) || first).not.toBe(first);
    const explain = () =>
      spawnRegatta(['allocate', 'reef', '--explain', '-n', GAMES, '--kubeconfig', process.env.KUBECONFIG]).ended;
    await expect.poll(async () => (await explain()).stdout).toContain('would be allocated');
    await button(page, 'Allocate from reef').click();
    await shows(rate, /allocated\s+2/);
  });

  test('shows a user with few rights their namespace, their one action, and what they may not read', async () => {
    const kubeconfig = await kubeconfigFor('on-call', {
      'list,watch': 'fleets.agones.dev,gameserversets.agones.dev,gameservers.agones.dev',
      patch: 'fleets.agones.dev/scale',
    });
    const page = await visit(await start(kubeconfig));
    await button(page, 'Scale reef').waitFor();
    expect(await page.locator('option').allTextContents()).toEqual([GAMES]);
    await shows(page.getByRole('region', { name: 'Allocations' }), 'pods/proxy');
    await shows(page.getByRole('alert'), 'could not be made');
    await page.getByRole('row', { name: 'Allocated' }).click();
    await shows(page.getByRole('complementary'), /The log cannot be read.*Events cannot be read/s);
    expect(await page.getByRole('button', { name: /Shut down|Allocate from/ }).count()).toBe(0);
    await page.getByRole('link', { name: 'Nodes', exact: true }).click();
    await shows(page.getByRole('main'), 'Nodes cannot be read');
  });
});
