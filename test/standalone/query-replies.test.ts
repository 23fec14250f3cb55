// The built query worker, against games of the test's own that answer badly.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Querier } from '../../src/adapters/game-checks/querier.ts';
import { ROOT } from '../support/regatta.ts';
import { scratchFolder } from '../support/sidecar.ts';

const querier = new Querier(join(ROOT, 'dist/query-worker.cjs'));
const address = '127.0.0.1';

async function queryQuake(body: string) {
  const reply = Buffer.from(`\xff\xff\xff\xffstatusResponse\n${body}`, 'latin1');
  const game = createSocket('udp4', (_, from) => game.send(reply, from.port, from.address));
  onTestFinished(() => void game.close());
  await once(game.bind(0, address), 'listening');
  return querier.query({ protocol: 'openarena', address, port: game.address().port });
}

async function aWebGame(answer) {
  const game = createServer(answer).listen(0, address);
  onTestFinished(() => void game.close().closeAllConnections());
  await once(game, 'listening');
  return { protocol: 'protocol-eldewrito', address, port: game.address().port };
}

test.each([
  { rule: 'players and bots count', body: '\\sv_maxclients\\8\n0 50 "a"\n0 0 "bot"\n', count: 2, capacity: 8 },
  { rule: 'nonsense is no number', body: '\\sv_maxclients\\many\\clients\\-4\\iv\\1\n', count: 0, capacity: 0 },
  { rule: 'a huge number is cut', body: '\\sv_maxclients\\1e99\n', count: 0, capacity: 1_000_000 },
  { rule: 'the count is within the capacity', body: '\\sv_maxclients\\0\n0 50 "a"\n', count: 1, capacity: 1 },
])('$rule', async ({ body, count, capacity }) => {
  expect(await queryQuake(body)).toEqual({ count, capacity });
});

test('a reply cannot send the query elsewhere', async () => {
  let strays = 0;
  const elsewhere = await aWebGame((_, response) => response.end(`${++strays}`));
  const location = `http://${address}:${elsewhere.port}/`;
  const game = await aWebGame((_, response) => response.writeHead(302, { location }).end());
  await expect(querier.query(game)).rejects.toThrow('302');
  expect(strays).toBe(0);
});

test('an endless reply fails its query, and the next is answered', async () => {
  const chunk = Buffer.alloc(1 << 20, ' ');
  const game = await aWebGame(function pour(request, response) {
    response.write(chunk, (error) => error || pour(request, response));
  });
  await expect(querier.query(game)).rejects.toThrow();
  expect(await queryQuake('\\sv_maxclients\\8\n')).toEqual({ count: 0, capacity: 8 });
});

test('a parser that never returns is ended', async () => {
  const file = join(scratchFolder(), 'worker.cjs');
  writeFileSync(file, `require('node:worker_threads').parentPort.on('message', () => { for (;;); });`);
  await expect(new Querier(file, 200).query({})).rejects.toThrow('takes too long');
});
