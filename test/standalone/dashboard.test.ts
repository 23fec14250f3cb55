import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { button, shows, untilServing, useChromium } from '../support/dashboard.ts';
import { aPuppet, findServer, stateOf, tell, untilReady } from '../support/games.ts';
import { aStatus, startMockApi } from '../support/mock-api.ts';
import { aFleet } from '../support/objects.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';
import { hasTool } from '../support/tools.ts';

const startDashboard = (regatta: Regatta, flags = ['--no-open'], env = {}) =>
  untilServing(regatta.spawn(['dashboard', ...flags], { env }));

let regatta: Regatta;
beforeAll(async () => {
  regatta = await startRegatta({ files: [aFleet({ replicas: 300 }), aFleet({ name: 'duel', replicas: 1 })] });
});
afterAll(() => regatta?.close());

test('only its own page, with the token, may read or change anything', async () => {
  const { origin, hash } = new URL((await startDashboard(regatta)).link);
  const authorization = `Bearer ${hash.replace('#token=', '')}`;
  const send = async (path, headers, body?) => {
    const call = request(origin + path, { method: body ? 'POST' : 'GET', headers });
    const [response] = await once(call.end(JSON.stringify(body)), 'response');
    return response.destroy();
  };
  const scale = { fleet: 'duel', replicas: 1 };
  for (const [code, path, headers, body] of [
    [200, '/api/overview', { authorization }],
    [200, '/api/scale', { authorization, origin }, scale],
    [401, '/api/overview', {}],
    [401, '/api/servers/any', { authorization: 'Bearer wrong' }],
    [401, '/api/scale', { origin }, scale],
    [403, '/api/scale', { authorization, origin: 'http://127.0.0.1:1' }, scale],
    [403, '/api/scale', { authorization, origin: 'null' }, scale],
    [403, '/api/overview', { authorization, host: 'localhost.example.com' }],
    [404, '/api/scale', { authorization }],
    [400, '/api/scale', { authorization }, { ...scale, replicas: -1 }],
    [413, '/api/scale', { authorization }, { ...scale, fleet: 'x'.repeat(5000) }],
    [409, '/api/shut-down', { authorization }, { name: await duelName(), uid: 'an-earlier-one', mayEndMatch: true }],
  ]) {
    expect((await send(path, headers, body)).statusCode, `${path} ${JSON.stringify(headers)}`).toBe(code);
  }
  expect((await send('/', {})).headers['content-security-policy']).toMatch(/^default-src 'none'/);
});

test("when a credential plugin's token expires, the plugin is run again", async () => {
  let uses = 0;
  const api = await startMockApi(({ headers, reply }) => {
    const isExpired = headers.authorization === 'Bearer run-1' && uses++ > 0;
    if (isExpired) reply(401, aStatus(401, 'Unauthorized'));
    else reply(200, { items: [], metadata: { resourceVersion: '1' } });
  });
  const answer = JSON.stringify({ status: { token: 'run-%d' } });
  const script = `echo >> "$0"; printf '${answer}' $(wc -l < "$0")`;
  const exec = { command: '/bin/sh', args: ['-c', script, regatta.file('')] };
  const kubeconfig = regatta.file({
    clusters: [
      { name: 'mock', cluster: { server: api.options.url, 'certificate-authority-data': btoa(api.options.ca) } },
    ],
    users: [{ name: 'ada', user: { exec } }],
    contexts: [{ name: 'mock', context: { cluster: 'mock', user: 'ada' } }],
    'current-context': 'mock',
  });
  await startDashboard(regatta, ['--no-open', '--kubeconfig', kubeconfig]);
  await expect.poll(() => api.calls.at(-1).headers.authorization).toBe('Bearer run-2');
});

const duelName = async () => (await untilReady(regatta, 'duel', 1))[0].metadata.name;

describe.skipIf(!hasTool('chromium'))('in Chromium', () => {
  const visit = useChromium();

  test('the browser is let in through a private file, and the token is in no argument, output or address', async () => {
    const record = join(regatta.folder, 'opened');
    for (const name of ['xdg-open', 'open']) chmodSync(regatta.file(`#!/bin/sh\necho "$@" > '${record}'`, name), 0o700);
    const { stop } = await startDashboard(regatta, [], { PATH: regatta.folder + delimiter + process.env.PATH });
    await expect.poll(() => existsSync(record) && readFileSync(record, 'utf8')).toMatch(/\.html\n/);
    const file = readFileSync(record, 'utf8').trim();
    const [, token] = /#token=([\w-]+)/.exec(readFileSync(file, 'utf8'));
    expect(statSync(file).mode & 0o077).toBe(0);

    const page = await visit(pathToFileURL(file).href);
    await page.getByText('Live', { exact: true }).waitFor();
    await shows((await visit(page.url())).getByRole('main'), 'This page needs its link');

    const { code, stdout, stderr } = await stop();
    expect(file + stdout + stderr + page.url()).not.toContain(token);
    expect([code, existsSync(file)]).toEqual([0, false]);
    await shows(page.getByRole('alert'), 'Lost the connection');
  });

  test('a server that was allocated after the page showed it Ready is ended only after a question', async () => {
    const page = await visit((await startDashboard(regatta)).link);
    const name = await duelName();
    await page.getByRole('row', { name }).click();
    await shows(page.getByRole('complementary'), 'Ready');
    const allocateFirst = async (route) => {
      await regatta.allocate('duel');
      await route.continue();
    };
    await page.route('**/api/shut-down', allocateFirst, { times: 1 });
    await button(page, 'Shut down').click();
    await shows(page.getByRole('dialog'), 'End this match?');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect((await findServer(regatta, name)).metadata.deletionTimestamp).toBeUndefined();

    await button(page, 'Shut down').click();
    await button(page, 'End the match').click();
    await expect.poll(() => stateOf(regatta, name)).toBe('gone');
  });

  test('a keyboard searches, browses, scales and allocates, and the page outlasts a restart', async () => {
    const page = await visit((await startDashboard(regatta)).link);
    const last = (await untilReady(regatta, 'harbor', 300)).at(-1).metadata.name;
    await shows(page.getByRole('article', { name: 'Fleet harbor' }), /Ready\s+300/);
    for (const key of ['/', ...'harbor', 'ArrowDown']) await page.keyboard.press(key);
    await expect.poll(() => page.getByRole('grid').getAttribute('aria-rowcount')).toBe('301');
    expect(await page.getByRole('row').count()).toBeLessThan(50);
    await page.keyboard.press('End');
    await page.keyboard.press('Enter');
    await shows(page.locator('aside:focus-within'), last);
    await page.keyboard.press('Escape');
    await page.locator('[role=grid]:focus').waitFor();

    await button(page, 'Scale duel').press('Enter');
    await page.keyboard.type('0\n');
    await untilReady(regatta, 'duel', 0);
    await shows(page.getByRole('status'), 'Scaled duel to 0');
    await shows(page.getByRole('figure', { name: 'Refusals' }), 'No refusals');
    await button(page, 'Allocate from duel').press('Enter');
    await shows(page.getByRole('status'), 'No server was allocated');
    await button(page, 'Allocate from harbor').press('Enter');
    await shows(page.getByRole('status'), /Allocated harbor-\S+ at 127.0.0.1:\d+/);
    await shows(page.getByRole('figure', { name: 'Refusals' }), /no match\s+1/);
    await shows(page.getByRole('figure', { name: 'Allocation rate' }), /allocated\s+1/);

    await regatta.stop();
    await shows(page.getByRole('alert'), 'Cannot follow the installation');
    expect(await button(page, 'Scale duel').isDisabled()).toBe(true);
    await regatta.start();
    await page.getByText('Live', { exact: true }).waitFor();
  });

  test("a game's lists and log are shown as text, and so is why a server and a build failed", async () => {
    const markup = '<img src=x><b>bold</b>';
    const games = await startRegatta({ runtime: 'process' });
    onTestFinished(() => games.close());
    const page = await visit((await startDashboard(games)).link);
    await shows(page.getByRole('main'), /No Fleets in this namespace.*No servers yet/s);

    const apply = (fleet) => games.run(['apply', '-f', games.file(fleet)]);
    await apply(aFleet({ replicas: 1, server: aPuppet({ lists: { players: { values: [markup] } } }) }));
    const [server] = await untilReady(games, 'harbor', 1);
    await page.getByRole('row', { name: server.metadata.name }).click();
    await shows(page.getByRole('region', { name: 'Lists' }), markup);
    await tell(server, 'print', markup);
    await shows(page.getByRole('log'), markup);
    await tell(server, 'exit', 3);
    await shows(page.getByRole('complementary'), /Failed, gone.*Why it failed.*code 3.*Events.*Warning/is);

    // Whoever comes to ask why starts the dashboard afterwards.
    const later = await visit((await startDashboard(games)).link);
    await shows(later.getByRole('row', { name: server.metadata.name }), /Failed, gone.*code 3/s);
    await later.getByRole('button', { name: 'Last failure' }).click();
    await shows(later.getByRole('complementary'), /Failed \d+s ago.*Why it failed.*code 3.*Events.*Warning/is);
    await shows(later.getByRole('log'), markup);

    await apply(aFleet({ replicas: 1, server: aPuppet({ game: { command: ['/bin/sh', '-c', 'exit 7'] } }) }));
    await shows(page.getByRole('article', { name: 'Fleet harbor' }), /BuildFailing.*code 7/s);
  });
});
