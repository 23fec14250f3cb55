import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FakeClock } from '../../test/support/clock.ts';
import { testLog } from '../../test/support/log.ts';
import { aPlacedServer, startTestSidecar } from '../../test/support/sidecar.ts';
import { memoryStore } from '../../test/support/store.ts';
import { withStatus } from '../domain/gameserver/state.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import { systemClock } from '../ports/clock.ts';
import { serveProbes } from './probes.ts';
import { startSidecar } from './sidecar.ts';

describe('with the stock SDK', () => {
  test('a game goes through its whole life, and each state is an Event', async () => {
    const { sdk, state, stored, events } = await startTestSidecar();
    const game = await sdk();
    for (const [call, expected] of [
      [() => game.ready(), 'Ready'],
      [() => game.reserve(0), 'Reserved'],
      [() => game.allocate(), 'Allocated'],
      [() => game.ready(), 'Ready'],
      [() => game.shutdown(), 'Shutdown'],
    ]) {
      await call();
      await expect.poll(state).toBe(expected);
    }
    expect(Date.parse((await stored()).metadata.annotations['agones.dev/last-allocated'])).toBeGreaterThan(0);
    await expect
      .poll(async () => (await events()).map(({ reason, count }) => `${reason} ${count}`).sort())
      .toEqual(['Allocated 1', 'Ready 2', 'Reserved 1', 'Shutdown 1']);
  });

  test('labels, counters, lists and players are read back at once, and stored', async () => {
    const { sdk, sidecar, stored } = await startTestSidecar();
    const game = await sdk();
    await game.setLabel('map', 'reef');
    await game.setAnnotation('note', 'any text: é');
    await game.beta.incrementCounter('seats', 3);
    await game.beta.appendListValue('crew', 'c');
    await game.beta.deleteListValue('crew', 'a');
    await game.beta.setListCapacity('crew', 4);
    await game.alpha.setPlayerCapacity(1);
    expect([await game.alpha.playerConnect('ann'), await game.alpha.playerConnect('ann')]).toEqual([true, false]);
    await expect(game.alpha.playerConnect('bo')).rejects.toMatchObject({ code: 2 });

    expect((await game.getGameServer()).objectMeta.labelsMap).toEqual([['agones.dev/sdk-map', 'reef']]);
    expect(await game.beta.getCounterCount('seats')).toBe(4);
    expect(await game.beta.getListValues('crew')).toEqual(['b', 'c']);
    expect(await game.alpha.getConnectedPlayers()).toEqual(['ann']);
    await sidecar.flush();
    expect(await stored()).toMatchObject({
      metadata: { labels: { 'agones.dev/sdk-map': 'reef' }, annotations: { 'agones.dev/sdk-note': 'any text: é' } },
      status: {
        counters: { seats: { count: 4, capacity: 8 } },
        lists: { crew: { capacity: 4, values: ['b', 'c'] } },
        players: { count: 1, capacity: 1, ids: ['ann'] },
      },
    });
  });

  test('a refusal has the code and text that games match', async () => {
    const game = await (await startTestSidecar()).sdk();
    await expect(game.beta.incrementCounter('seats', 8)).rejects.toMatchObject({
      code: 2,
      details: 'out of range. Count must be within range [0,Capacity]. Found Count: 9, Capacity: 8',
    });
    await expect(game.setLabel('map', 'not valid!')).rejects.toMatchObject({ code: 3 });
  });

  test('a watch outlasts others that are cut', async () => {
    const { sdk, state } = await startTestSidecar({ server: { status: { state: 'Ready' } } });
    const game = await sdk();
    let labels = [];
    const keepLabels = ({ objectMeta }) => {
      labels = objectMeta.labelsMap;
    };
    game.watchGameServer(keepLabels, () => {});
    for (let round = 1; round <= 20; round++) {
      const opened = Array.from({ length: 4 }, () => new Promise((resolve) => game.watchGameServer(resolve, () => {})));
      await Promise.all(opened);
      for (const stream of game.streams.splice(1)) stream.cancel();
      await game.setLabel('round', `${round}`);
    }
    await expect.poll(() => labels).toEqual([['agones.dev/sdk-round', '20']]);
    expect(await state()).toBe('Ready');
  });
});

describe('starting', () => {
  test('it serves only once the ports of the server are known', async () => {
    const store = await memoryStore();
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const unplaced = await store.create(GAME_SERVERS, aPlacedServer({ status: { state: 'Starting', ports: null } }));
    const ports = { address: 'localhost', grpcPort: 0, httpPort: 0 };
    const setup = { ...ports, store, server: unplaced.metadata, clock: systemClock, log: testLog };
    const abandoned = new AbortController();
    const givenUp = startSidecar({ ...setup, signal: abandoned.signal });
    const starting = startSidecar({ ...setup, signal: stopping.signal });
    abandoned.abort();
    await expect(givenUp).rejects.toMatchObject({ reason: 'Cancelled' });
    await store.update(GAME_SERVERS, withStatus(unplaced, { ports: [{ port: 7001 }] }));
    expect((await starting).current().status.ports).toEqual([{ port: 7001 }]);
  });

  const hasIpv6 = Object.values(networkInterfaces()).some((ips) => ips.some(({ address }) => address === '::1'));
  test.skipIf(!hasIpv6)('localhost is both 127.0.0.1 and ::1', async () => {
    const { sidecar } = await startTestSidecar();
    for (const host of ['127.0.0.1', '[::1]']) {
      expect((await fetch(`http://${host}:${sidecar.httpPort}/gameserver`)).status).toBe(200);
      expect(await (await fetch(`http://${host}:${sidecar.grpcPort}/`)).text()).toContain('gRPC');
    }
  });

  test('a port that is taken is named', async () => {
    const holder = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void holder.close());
    await once(holder, 'listening');
    const httpPort = holder.address().port;
    await expect(startTestSidecar({ httpPort })).rejects.toThrow(`cannot serve the SDK on port ${httpPort}`);
  });
});

describe('health', () => {
  async function start(health = {}) {
    const clock = new FakeClock();
    const spec = { health: { periodSeconds: 5, failureThreshold: 3, ...health } };
    const rig = await startTestSidecar({ clock, server: { spec, status: { state: 'Ready' } } });
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const port = await serveProbes(Promise.resolve(rig.sidecar), {
      host: '127.0.0.1',
      port: 0,
      signal: stopping.signal,
    });
    return { ...rig, clock, probe: async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status };
  }

  test('checks start at the first /gshealthz, and fail at the threshold, for good', async () => {
    const { clock, probe, state, stored, rest, events } = await start();
    expect(await probe('/healthz')).toBe(200);
    await clock.advance(60_000);
    expect(await probe('/gshealthz')).toBe(200);
    await clock.advance(9_999);
    expect([await probe('/gshealthz'), await state()]).toEqual([200, 'Ready']);
    await clock.advance(1);
    await rest('POST /health', {});
    await rest('POST /ready');
    await expect.poll(events).toMatchObject([{ type: 'Warning', reason: 'Unhealthy' }]);
    expect([await probe('/gshealthz'), await probe('/healthz'), await state()]).toEqual([500, 200, 'Unhealthy']);
    expect((await stored()).metadata.annotations['regatta.dev/failure']).toContain('has not called Health() in 70 s');
  });

  test('a ping starts the count again, and a jump of the wall clock is no silence', async () => {
    const { clock, sidecar, rest } = await start();
    sidecar.startHealthChecks();
    for (let ping = 0; ping < 5; ping++) {
      clock.epochMs += 3_600_000;
      await clock.advance(15_000);
      await rest('POST /health', {});
    }
    expect(sidecar.isHealthy()).toBe(true);
    await clock.advance(20_000);
    expect(sidecar.isHealthy()).toBe(false);
  });

  test('a game with a liveness probe of its own owes pings only from the first that is known to be its own', async () => {
    const clock = new FakeClock();
    const game = { name: 'game', image: 'game', livenessProbe: { tcpSocket: { port: 7654 } } };
    const spec = { container: 'game', template: { spec: { containers: [game] } } };
    let fault = { isStranger: false, why: 'it has hung up' };
    const { sidecar, rest } = await startTestSidecar({ clock, server: { spec }, checkCaller: async () => fault });
    sidecar.startHealthChecks();
    const url = `http://127.0.0.1:${sidecar.httpPort}/health`;
    await once(request(url, { method: 'POST', agent: false }).end(), 'response');
    fault = undefined;
    await rest('POST /ready');
    await clock.advance(600_000);
    expect(sidecar.isHealthy()).toBe(true);
    await rest('POST /health');
    await clock.advance(60_000);
    expect(sidecar.isHealthy()).toBe(false);
  });

  test('with health disabled, silence is fine', async () => {
    const { clock, probe } = await start({ disabled: true });
    await probe('/gshealthz');
    await clock.advance(600_000);
    expect(await probe('/gshealthz')).toBe(200);
  });
});
