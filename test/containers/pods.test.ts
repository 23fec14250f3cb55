// What a manifest says, a game in containers gets. These tests share one installation, and run side by side.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CONFIG_MAPS, GAME_SERVERS, SECRETS } from '../../src/domain/kinds.ts';
import { eventsAbout, findServer, logsOf, refTo, sendPacket, tell } from '../support/games.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';
import { aScript, containerOf, createGame, failureOf, inGame, onContainer, run, tracesOf, until } from './engine.ts';
import { engine, SOCKET } from './make-image.ts';

let regatta: Regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'container' });
});
afterAll(() => regatta.close());

const untilIn = (state: string, name: string) =>
  until(async () => {
    const server = await findServer(regatta, name);
    expect(server?.status.state ?? 'gone', await failureOf(regatta, name)).toBe(state);
    return server;
  });
const start = (name, spec = {}, metadata = {}) =>
  createGame(regatta, name, spec, metadata).then(() => untilIn('Ready', name));
const remove = (name) => regatta.store.delete(GAME_SERVERS, refTo(name)).then(() => untilIn('gone', name));
const add = (kind, name, content) =>
  regatta.store.create(kind, { apiVersion: 'v1', kind: kind.kind, metadata: refTo(name), ...content });
const mounting = (...volumeMounts) => ({ volumeMounts });

describe.concurrent('a Pod on one machine', () => {
  test('each port policy leads to the port that the game binds', async () => {
    const hostPort = regatta.portRange.max + 20_000;
    const server = await start('ports', {
      ports: [
        { name: 'game', containerPort: 7654, protocol: 'TCPUDP' },
        { name: 'fixed', containerPort: 7654, portPolicy: 'Static', hostPort },
        { name: 'through', portPolicy: 'Passthrough', container: 'voice' },
        { name: 'inside', containerPort: 7000, portPolicy: 'None' },
      ],
      game: { args: ['7654', '--tcp'] },
      others: [aScript('voice', 'exec node /puppet.mjs $REGATTA_PORT_THROUGH voice')],
    });
    const portOf = (name) => server.status.ports.find((port) => port.name === name).port;
    const flagsAt = async (name) => JSON.parse(await sendPacket(portOf(name), '["describe"]')).flags;
    expect([await flagsAt('game-udp'), await flagsAt('fixed')]).toEqual([['--tcp'], ['--tcp']]);
    await until(async () =>
      expect(await inGame({ status: { ports: [{ port: hostPort }] } }, 'netstat -lun')).toContain(
        `:${portOf('through')} `,
      ),
    );
    expect(await flagsAt('through')).toEqual(['voice']);
    const overTcp = `echo '["describe"]' | /bin/busybox nc 127.0.0.1 ${portOf('game-tcp')}`;
    expect(JSON.parse(await run('sh', '-c', overTcp)).flags).toEqual(['--tcp']);
    expect([portOf('inside'), server.status.addresses.at(-1).type]).toEqual([7000, 'PodIP']);
  });

  test('variables and files come from ConfigMaps and Secrets, which it waits for, and files follow a change', async () => {
    const field = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
    await createGame(regatta, 'inputs', {
      game: {
        args: ['7654', '$(MODE)-$(KEY)'],
        workingDir: '/config',
        envFrom: [{ configMapRef: { name: 'rules' } }],
        env: [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'keys', key: 'key' } } }, field('IP', 'status.podIP')],
        ...mounting({ name: 'rules', mountPath: '/config' }, { name: 'keys', mountPath: '/bin/key', subPath: 'key' }),
      },
      pod: {
        hostAliases: [{ ip: '127.0.0.9', hostnames: ['lobby'] }],
        volumes: [
          { name: 'rules', configMap: { name: 'rules' } },
          { name: 'keys', secret: { secretName: 'keys' } },
        ],
      },
    });
    await until(async () => expect(await eventsAbout(regatta, 'inputs')).toContain('needs ConfigMap default/rules'));
    await add(CONFIG_MAPS, 'rules', { data: { MODE: 'duel', old: '' } });
    await add(SECRETS, 'keys', { stringData: { key: 'sesame' } });

    const server = await untilIn('Ready', 'inputs');
    const { flags, cwd, env } = await tell(server, 'describe');
    expect([flags, cwd, env.AGONES_SDK_HTTP_PORT]).toEqual([['duel-sesame'], '/config', '9358']);
    expect(server.status.addresses).toContainEqual({ type: 'PodIP', address: env.IP });
    expect(await inGame(server, 'hostname; cat MODE /bin/key; echo; grep -c lobby /etc/hosts; touch new')).toMatch(
      /^inputs\nduelsesame\n1\n.*Read-only/,
    );
    await regatta.store.patch(CONFIG_MAPS, refTo('rules'), {
      type: 'merge',
      body: { data: { MODE: 'race', old: null } },
    });
    await until(async () => expect(await inGame(server, 'ls; cat MODE')).toBe('MODE\nrace'));
  });

  test('init containers run in order, beside those that stay, and share scratch volumes with any user', async () => {
    const scratch = mounting({ name: 'disk', mountPath: '/disk' }, { name: 'memory', mountPath: '/memory' });
    const server = await start('inits', {
      game: mounting({ name: 'disk', mountPath: '/maps', subPath: 'maps' }, { name: 'memory', mountPath: '/memory' }),
      pod: {
        securityContext: { runAsUser: 1234, runAsGroup: 77, fsGroup: 88 },
        initContainers: [
          aScript('first', 'mkdir /disk/maps; echo reef > /disk/maps/one; echo 1 > /memory/order', scratch),
          aScript('proxy', 'sleep 1; echo 2 >> /memory/order; exec httpd -f -p 8000', {
            restartPolicy: 'Always',
            startupProbe: { tcpSocket: { port: 8000 }, periodSeconds: 1, failureThreshold: 100 },
            ...mounting({ name: 'memory', mountPath: '/memory' }),
          }),
          aScript('last', 'echo 3 >> /memory/order', scratch),
        ],
        volumes: [
          { name: 'disk', emptyDir: {} },
          { name: 'memory', emptyDir: { medium: 'Memory', sizeLimit: '1Mi' } },
        ],
      },
    });
    const script = 'cat /memory/order /maps/one; stat -c %u:%g /maps/one; id -G; df -k /memory | grep -c " 1024 "';
    expect(await inGame(server, script)).toBe('1\n2\n3\nreef\n1234:88\n77 88\n1\n');
    await remove('inits');
    expect((await tracesOf(regatta)).join()).not.toContain('inits');
  });

  test('a claim and a hostPath outlast their server', async () => {
    const path = join(regatta.folder, 'saves');
    const spec = {
      game: mounting({ name: 'claim', mountPath: '/claim' }, { name: 'host', mountPath: '/host' }),
      pod: {
        volumes: [
          { name: 'claim', persistentVolumeClaim: { claimName: 'saves' } },
          { name: 'host', hostPath: { path, type: 'DirectoryOrCreate' } },
        ],
      },
    };
    await inGame(await start('saver', spec), 'echo day 1 | tee /claim/save /host/save');
    await remove('saver');
    expect(readFileSync(join(path, 'save'), 'utf8')).toBe('day 1\n');
    expect(await inGame(await start('loader', spec), 'cat /claim/save')).toBe('day 1\n');
  });

  test('a world comes back with its port, its folder and its log', async () => {
    const annotations = { 'regatta.dev/restart': 'always' };
    const before = await start('world', { game: { workingDir: '/regatta' } }, { annotations });
    await inGame(before, 'echo day 1 > save');
    await tell(before, 'print', 'the first run');
    await tell(before, 'exit', 3);
    await until(async () =>
      expect((await findServer(regatta, 'world')).metadata.annotations['regatta.dev/restarts']).toBe('1'),
    );
    expect((await untilIn('Ready', 'world')).status.ports).toEqual(before.status.ports);
    expect(await inGame(before, 'cat save')).toBe('day 1\n');
    await tell(before, 'print', 'the second run');
    const bothRuns = /the first run.*exited with code 3.*the second run\n$/s;
    await until(async () => expect(await logsOf(regatta, 'world')).toMatch(bothRuns));
    expect((await regatta.run(['logs', 'world', '--tail', '50'])).stdout).toMatch(bothRuns);
    expect((await regatta.run(['logs', 'world', '--tail', '1'])).stdout).toBe('the second run\n');
  });

  test('limits and securityContext reach the engine', async () => {
    const securityContext = {
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
    };
    const resources = { limits: { memory: '256Mi', cpu: '1500m' }, requests: { cpu: '250m' } };
    const server = await start('limits', { game: { securityContext, resources } });
    expect(await inGame(server, 'grep -E "CapEff|NoNewPrivs" /proc/self/status; touch /file')).toMatch(
      /^CapEff:\t0+\nNoNewPrivs:\t1\n.*Read-only/,
    );
    // The test engine records limits, and has no control groups to enforce them with.
    const { HostConfig } = await engine.request({ path: `/containers/${await containerOf('limits', 'game')}/json` });
    expect(HostConfig).toMatchObject({ Memory: 256 << 20, CpuQuota: 150_000, CpuPeriod: 100_000, CpuShares: 256 });
  });

  test('hooks run, and a stopped game has its SDK for all of its grace period', async () => {
    const say = (text) => ({ exec: { command: ['sh', '-c', `echo ${text} > /proc/1/fd/1`] } });
    const lifecycle = { postStart: say('postStart'), preStop: say('preStop') };
    await start('hooks', {
      game: { args: ['7654', '--ignore-sigterm'], lifecycle },
      pod: { terminationGracePeriodSeconds: 8 },
    });
    await until(async () => expect(await logsOf(regatta, 'hooks')).toBe('postStart\n'));
    await remove('hooks');
    expect(await logsOf(regatta, 'hooks')).toMatch(
      /^postStart\npreStop\nSIGTERM, and the SDK says \d+\nregatta: .*stopped/,
    );
  });

  test.for([
    { name: 'by-exec', probe: { exec: { command: ['cat', '/www/ok'] } }, says: "can't open '/www/ok'" },
    { name: 'by-http', probe: { httpGet: { port: 'web', path: '/ok' } }, says: 'GET /ok answered 404' },
  ])('a liveness probe ends a game, $name', async ({ name, probe, says }) => {
    const timing = { periodSeconds: 1, timeoutSeconds: 30 };
    const server = await start(name, {
      game: {
        command: ['sh', '-c', 'mkdir /www; touch /www/ok; httpd -p 8000 -h /www; exec node /puppet.mjs 7654'],
        ports: [{ name: 'web', containerPort: 8000 }],
        startupProbe: { ...probe, ...timing, failureThreshold: 100 },
        livenessProbe: { ...probe, ...timing, failureThreshold: 2 },
      },
    });
    await until(async () => expect(await inGame(server, 'test -e /www/ok && sleep 3; rm /www/ok')).toBe(''));
    await untilIn('Unhealthy', name);
    expect(await failureOf(regatta, name)).toMatch(new RegExp(`probe failed: .*${says}`));
  });

  test('a log can be followed from before the game starts until it ends', async () => {
    const pod = { initContainers: [aScript('slow', 'sleep 3')] };
    await createGame(regatta, 'followed', { pod });
    await untilIn('Scheduled', 'followed');
    const follower = regatta.spawn(['logs', 'followed', '--follow']);
    const server = await untilIn('Ready', 'followed');
    await tell(server, 'print', 'kick-off');
    await until(async () => expect(follower.output.stdout).toBe('kick-off\n'));
    await tell(server, 'exit', 0);
    expect(await follower.ended).toMatchObject({ code: 0, stdout: 'kick-off\n' });
  });

  test('a game without the SDK is Ready once its readiness probe passes', async () => {
    const readinessProbe = { exec: { command: ['ls', '/loaded'] }, periodSeconds: 1, timeoutSeconds: 30 };
    const game = { command: ['sh', '-c', 'sleep 3; echo loaded; touch /loaded; sleep 1000'], readinessProbe };
    await start('no-sdk', { game }, { annotations: { 'regatta.dev/without-sdk': 'true' } });
    expect(await logsOf(regatta, 'no-sdk')).toBe('loaded\n');
  });

  test('missed health pings make a server Unhealthy', async () => {
    await tell(
      await start('mute', { health: { initialDelaySeconds: 10, periodSeconds: 2, failureThreshold: 2 } }),
      'mute',
    );
    await untilIn('Unhealthy', 'mute');
    expect(await failureOf(regatta, 'mute')).toContain('Health check failure');
  });

  test('a companion is started again if its policy says so, and its end is not that of the game', async () => {
    const shared = mounting({ name: 'shared', mountPath: '/shared' });
    const server = await start('companions', {
      game: shared,
      others: [
        aScript('once', 'echo x >> /shared/once; exit 1', shared),
        aScript('again', 'echo x >> /shared/again', { ...shared, restartPolicy: 'Always' }),
      ],
      pod: { volumes: [{ name: 'shared', emptyDir: {} }] },
    });
    await until(async () => expect(await inGame(server, 'cat /shared/once; head -2 /shared/again')).toBe('x\nx\nx\n'));
    await untilIn('Ready', 'companions');
  });

  test.for([
    { name: 'no-program', spec: { game: { command: ['/missing'] } }, state: 'Error', says: 'executable file' },
    {
      name: 'root',
      spec: { game: { securityContext: { runAsNonRoot: true } } },
      state: 'Error',
      says: 'would run as root',
    },
    {
      name: 'bad-init',
      spec: { pod: { initContainers: [aScript('fetch', 'echo no maps; exit 4')] } },
      state: 'Unhealthy',
      says: 'The container "fetch" exited with code 4',
      logs: 'no maps\n',
    },
  ])('a game that cannot start says why: $name', async ({ name, spec, state, says, logs = '' }) => {
    await createGame(regatta, name, spec);
    await untilIn(state, name);
    expect(await failureOf(regatta, name)).toContain(says);
    await until(async () => expect(await logsOf(regatta, name)).toContain(`${logs}regatta: `));
  });

  test('a game whose sidecar is killed is ended, and one whose sidecar is suspended goes on', async () => {
    const server = await start('orphan');
    await onContainer('orphan', 'agones-gameserver-sidecar', 'kill', { signal: 'SIGSTOP' });
    expect(await tell(server, 'label', 'still', 'here')).toBe(200);
    await onContainer('orphan', 'agones-gameserver-sidecar', 'kill', { signal: 'SIGKILL' });
    await untilIn('Unhealthy', 'orphan');
    expect(await failureOf(regatta, 'orphan')).toContain('The sidecar exited with code 137');
    await until(async () => expect(await containerOf('orphan', 'game')).toBeUndefined());
  });

  test("a game reaches neither the data folder, the engine, its sidecar's token nor another game's SDK", async () => {
    const [server, neighbour] = await Promise.all([
      start('curious'),
      start('neighbour', { game: { args: ['7654', '--tcp'] } }),
    ]);
    const { address } = neighbour.status.addresses.find(({ type }) => type === 'PodIP');
    const paths = [regatta.dataDir, SOCKET, '/run/regatta-api', '/var/run/secrets/kubernetes.io'];
    expect(await inGame(server, `ls -d ${paths.join(' ')} /puppet.mjs 2>/dev/null`)).toBe('/puppet.mjs\n');
    const knock = (port) => inGame(server, `echo '["describe"]' | nc ${address} ${port}`);
    expect(await knock(7654)).toContain('"pid":1');
    for (const port of [9357, 9358]) expect(await knock(port)).toContain('Connection refused');
  });

  test.for([
    { name: 'data-folder', target: () => regatta.dataDir },
    { name: 'above-it', target: () => regatta.folder },
    { name: 'engine-socket', target: () => SOCKET },
  ])('a hostPath that is a link to what games may not have is refused: $name', async ({ name, target }) => {
    const path = join(regatta.folder, name);
    symlinkSync(target(), path);
    const volumes = [{ name: 'host', hostPath: { path } }];
    await createGame(regatta, name, {
      game: mounting({ name: 'host', mountPath: '/host', readOnly: true }),
      pod: { volumes },
    });
    await untilIn('Error', name);
    expect(await failureOf(regatta, name)).toMatch(/is a link, and .* would open .* --allow-host-access/);
  });

  test.for(['emptyDir', 'hostPath'])('a subPath does not follow a link out of its %s', async (source) => {
    const name = `link-${source.toLowerCase()}`;
    const volume = { name: 'v', [source]: source === 'hostPath' ? { path: join(regatta.folder, name) } : {} };
    const plant = aScript('plant', `ln -s ${regatta.dataDir} /v/maps`, mounting({ name: 'v', mountPath: '/v' }));
    const game = mounting({ name: 'v', mountPath: '/maps', subPath: 'maps' });
    await createGame(regatta, name, { game, pod: { initContainers: [plant], volumes: [volume] } });
    await until(async () => expect(await failureOf(regatta, name)).toContain('leads through a symbolic link'));
  });
});
