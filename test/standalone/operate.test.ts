import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { AUTOSCALERS, FLEETS, GAME_SERVERS, LOGS, NAMESPACES, POLICIES, SECRETS } from '../../src/domain/kinds.ts';
import { toKubeconfig } from '../../src/manage/own-kubeconfig.ts';
import { aCertificate } from '../support/certificates.ts';
import { aFleet } from '../support/objects.ts';
import { REGATTA, type Regatta, startRegatta } from '../support/regatta.ts';

let regatta: Regatta;
beforeAll(async () => {
  regatta = await startRegatta({ runtime: 'process', flags: ['--port-range', 'tiny=11990-11990'] });
});
afterAll(() => regatta?.close());

const run = (line: string, home = regatta) => home.run(line.split(' '));
const serversOf = async (name: string) =>
  (await regatta.store.list(GAME_SERVERS, { labels: { matchLabels: { 'agones.dev/fleet': name } } })).items;

const runs = (command: string[], more = {}) => ({
  ports: [],
  health: { disabled: true },
  template: { spec: { terminationGracePeriodSeconds: 1, containers: [{ name: 'game', image: 'game:1', command }] } },
  ...more,
});
const READY = `fetch('http://127.0.0.1:' + process.env.AGONES_SDK_HTTP_PORT + '/ready', { method: 'POST', body: '{}' });
  setInterval(() => {}, 1000);`;
const WORKS = runs([process.execPath, '-e', READY]);
const CRASHES = runs(['sh', '-c', 'echo loading; echo no such map; exit 7']);
const NEVER_READY = runs(['sleep', '600']);

async function apply(fleet) {
  expect(await regatta.run(['apply', '-f', regatta.file(fleet)])).toMatchObject({ code: 0 });
}

/** A kubeconfig that may only allocate. */
function asMatchmaker() {
  const { ca, cert, key } = regatta.tls;
  return regatta.file(toKubeconfig({ url: regatta.apiUrl, ca: `${ca}`, cert: `${cert}`, key: `${key}` }));
}

describe('rollout', () => {
  test('a bad build is reported, explained and undone, under a match that goes on', async () => {
    const caused = (fleet, cause) => ({
      ...fleet,
      metadata: { ...fleet.metadata, annotations: { 'kubernetes.io/change-cause': cause } },
    });
    await apply(caused(aFleet({ replicas: 2, server: WORKS }), 'first'));
    expect((await run('rollout status harbor')).stdout).toMatch(/2 of 2 servers up to date\n.*harbor is rolled out\n$/);
    expect(await run('rollout undo harbor')).toMatchObject({ code: 4, stderr: expect.stringMatching(/no earlier/) });
    const match = (await regatta.allocate('harbor')).body.gameServerName;

    await apply(aFleet({ replicas: 2, build: 'two', server: WORKS }));
    const second = await run('rollout status fleet/harbor');
    expect(second.stdout).toMatch(/1 of 1 server up to date, 1 old in use\n.*rolled out\n$/);

    const broken = aFleet({ replicas: 2, server: CRASHES });
    broken.spec.template.metadata.labels = { build: 'three', added: 'yes' };
    await apply(caused(broken, 'new map'));
    const third = await run('rollout status harbor');
    expect(third).toMatchObject({ code: 7, stderr: expect.stringMatching(/exited with code 7.*rollout undo/s) });
    expect(await run('doctor')).toMatchObject({ code: 7, stdout: expect.stringMatching(/problem +builds: .*code 7/) });
    expect((await run('rollout history harbor')).stdout).toMatch(
      /^REVISION .*\n1 +\S+ +game:1 +yes +first\n2 +\S+ +game:1 +yes\n3 \(current\) +\S+ +game:1 +no +new map\n$/,
    );

    await apply(aFleet({ replicas: 2, build: 'four', server: CRASHES }));
    await expect.poll(async () => (await run('rollout history harbor')).stdout).toContain('4 (current)');
    expect((await run('rollout undo harbor --dry-run')).stdout).toContain('would be rolled back to revision 2');
    expect((await run('rollout undo harbor --to-revision 9')).stderr).toContain('Those kept are: 1, 2, 3, 4');
    expect((await run('rollout undo harbor --to-revision 1')).stdout).toContain('rolled back to revision 1');
    expect((await run('rollout status harbor')).code).toBe(0);
    const entries = JSON.parse((await run('rollout history harbor -o json')).stdout);
    expect(entries.map(({ revision }) => revision)).toEqual([2, 3, 4, 5]);
    expect(entries[3]).toMatchObject({ current: true, changeCause: 'first' });
    expect(entries[3].template.metadata.labels).toEqual({ build: 'one' });
    expect((await serversOf('harbor')).find(({ metadata }) => metadata.name === match).status.state).toBe('Allocated');
  });

  test('status gives up at its timeout, says what it waits for, and draws a bar only on a terminal', async () => {
    await apply(aFleet({ name: 'slow', replicas: 1, server: NEVER_READY }));
    const waiting = regatta.spawn(['rollout', 'status', 'slow']);
    onTestFinished(() => void waiting.child.kill());
    const piped = await run('rollout status slow --timeout 2s');
    expect(piped).toMatchObject({ code: 8, stderr: expect.stringContaining('did not finish in time') });
    expect(piped.stdout).not.toMatch(/[\r[]/);
    expect((await run('rollout status slow --timeout soon')).code).toBe(2);

    await expect.poll(() => waiting.output.stderr).toMatch(/waiting for (slow-\S+), .*"regatta logs \1 /);
    await run('scale slow --replicas 0');
    await expect.poll(() => waiting.output.stderr).toContain('has no room to try it');
    await apply(aFleet({ name: 'slow', replicas: 1, server: WORKS }));
    expect(await waiting.ended).toMatchObject({ code: 0 });
    const asTerminal = ['--import', 'data:text/javascript,process.stdout.isTTY = true'];
    const args = [...asTerminal, REGATTA, 'rollout', 'status', 'slow', '--data-dir', regatta.dataDir];
    expect((await promisify(execFile)(process.execPath, args)).stdout).toMatch(/^\r\[#{20}\] 1 of 1 .*\n.*rolled out/);
  });
});

test.each([
  { name: 'crashes', server: CRASHES, why: 'exited with code 7' },
  { name: 'quits', server: runs(['echo', 'no such map']), why: 'without calling Ready' },
])('a game that $name is found from its Fleet after it was replaced', async ({ name, server, why }) => {
  await apply(aFleet({ name, replicas: 1, server }));
  const listed = new RegExp(`Recent failures:\\n.*\\n +\\S+ +(${name}-\\S+) .*${why}`);
  let failed: string;
  await expect.poll(async () => (failed = listed.exec((await run(`describe fleet ${name}`)).stdout)?.[1])).toBeTruthy();
  expect(await run(`logs ${name}`)).toMatchObject({ code: 4, stderr: expect.stringContaining('is a Fleet') });
  await run(`delete fleet ${name}`);
  await expect.poll(() => serversOf(name)).toEqual([]);

  const [described, data, logs, table] = await Promise.all(
    [
      `describe gs ${failed}`,
      `describe gs ${failed} -o json`,
      `logs ${failed}`,
      `get gsf -l agones.dev/fleet=${name}`,
    ].map((line) => run(line)),
  );
  expect(described.stdout).toMatch(new RegExp(`\\(gone\\).*Failure: [^\\n]*${why}.*Events:.*Starting the game`, 's'));
  const [{ object, events }] = JSON.parse(data.stdout);
  expect([object.spec.reason, events[0].message]).toEqual([expect.stringContaining(why), 'Starting the game']);
  expect(logs.stdout).toContain('no such map\n');
  expect(table.stdout).toMatch(new RegExp(`${failed} .*${why}`));
});

test('logs prints the lines that were stored, where the runtime has none', async () => {
  const { apiVersion, kind } = LOGS;
  const metadata = { namespace: 'default', name: 'stored' };
  await regatta.store.create(LOGS, { apiVersion, kind, metadata, spec: { text: 'one\ntwo\nthree\n' } });
  const printed = await Promise.all(
    ['stored -f', 'stored --tail 2', 'stored --tail 0', 'never'].map((words) => run(`logs ${words}`)),
  );
  expect(printed.map(({ code, stdout }) => [code, stdout])).toEqual([
    [0, 'one\ntwo\nthree\n'],
    [0, 'two\nthree\n'],
    [0, ''],
    [4, ''],
  ]);
});

test('allocate --explain says what each selector matches, and takes nothing', async () => {
  await apply(aFleet({ name: 'seats', replicas: 1, server: { ...WORKS, counters: { seats: { capacity: 4 } } } }));
  await run('rollout status seats');
  const [before] = await serversOf('seats');
  const matchLabels = { 'agones.dev/fleet': 'seats' };
  const selectors = [
    { matchLabels: { map: 'reef' } },
    { matchLabels, gameServerState: 'Allocated' },
    { matchLabels, counters: { seats: { minAvailable: 5 } } },
    { matchLabels },
  ];
  const file = regatta.file({
    apiVersion: 'allocation.agones.dev/v1',
    kind: 'GameServerAllocation',
    spec: { selectors },
  });
  const [text, json, refused, limited] = await Promise.all(
    [`-f ${file}`, `-f ${file} -o json`, 'nowhere', `seats --kubeconfig ${asMatchmaker()}`].map((words) =>
      run(`allocate --explain ${words}`),
    ),
  );
  expect(text.stdout.split('\n')).toEqual([
    'selector 0 (Ready, map=reef): no server matches map=reef',
    'selector 1 (Allocated, agones.dev/fleet=seats): 1 server matches the labels; it is Ready',
    expect.stringMatching(/^selector 2 .*none is within the bounds on counter "seats"$/),
    'selector 3 (Ready, agones.dev/fleet=seats): 1 of 1 can be taken (1 Ready)',
    `${before.metadata.name} would be allocated at 127.0.0.1`,
    '',
  ]);
  expect(JSON.parse(json.stdout).selectors.map(({ available }) => available)).toEqual([0, 0, 0, 1]);
  expect(refused).toMatchObject({ code: 3, stdout: expect.stringContaining('no server matches') });
  expect(limited).toMatchObject({ code: 0, stderr: expect.stringContaining('cannot be shown') });
  expect(await serversOf('seats')).toMatchObject([{ status: { state: 'Ready' } }]);
});

describe('doctor', () => {
  test('passes a sound installation, and warns of a loopback address', async () => {
    const sound = await startRegatta({ files: [aFleet({ replicas: 1 })], flags: ['--address', '203.0.113.7'] });
    onTestFinished(() => sound.close());
    expect(await run('doctor --strict -A', sound)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^(ok .*\n)+$/),
    });

    const [lenient, strict] = await Promise.all(
      ['doctor -n empty', 'doctor -n empty --strict'].map((line) => run(line)),
    );
    expect(lenient.stdout).toMatch(/warning +addresses: .*127.0.0.1.*\n +Fix: .*--address/);
    expect([lenient.code, strict.code]).toEqual([0, 7]);
  });

  test('says which checks the rights of the user do not allow', async () => {
    const { stdout, code } = await run(`doctor --kubeconfig ${asMatchmaker()}`);
    expect(stdout).toMatch(/skipped +builds: your rights do not allow/);
    expect(stdout).not.toMatch(/ok +(addresses|ports|builds|autoscalers|policies|certificates)/);
    expect(code).toBe(0);
  });

  test('finds each mistake', async () => {
    const namespace = 'ill';
    const add = ({ apiVersion, kind, ...rest }, name, fields) =>
      regatta.store.create(
        { apiVersion, kind, ...rest },
        { apiVersion, kind, metadata: { namespace, name }, ...fields },
      );
    const addSecret = (name, { cert, key }) =>
      add(SECRETS, name, { stringData: { 'tls.crt': `${cert}`, 'tls.key': `${key}` } });
    const addPolicy = (name, connectionInfo) =>
      add(POLICIES, name, { spec: { priority: 1, weight: 1, connectionInfo } });
    const remote = (more) => ({
      namespace,
      secretName: 'good',
      serverCa: regatta.tls.ca.toString('base64'),
      allocationEndpoints: [`localhost:${regatta.allocatorPort}`],
      ...more,
    });
    await regatta.store.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    const ports = [{ name: 'game', portPolicy: 'Passthrough', range: 'tiny' }];
    await regatta.store.create(
      FLEETS,
      aFleet({ name: 'cramped', namespace, replicas: 2, server: { ...NEVER_READY, ports } }),
    );
    await regatta.store.create(FLEETS, aFleet({ name: 'hooked', namespace, server: NEVER_READY }));
    const buffer = { type: 'Buffer', buffer: { bufferSize: 1, maxReplicas: 2 } };
    await add(AUTOSCALERS, 'lost', { spec: { fleetName: 'typo', policy: buffer } });
    // The API takes no call without a credential.
    const webhook = { url: `${regatta.apiUrl}/scale`, caBundle: regatta.tls.ca.toString('base64') };
    await add(AUTOSCALERS, 'hooked', { spec: { fleetName: 'hooked', policy: { type: 'Webhook', webhook } } });
    await addSecret('good', regatta.tls);
    await addSecret('old', await aCertificate({ name: 'stranger', validHours: [-9000, 48] }));
    await addPolicy('sound-here', { namespace });
    await addPolicy('sound-there', remote({}));
    await addPolicy('empty-here', { namespace: 'nothing' });
    await addPolicy('empty-there', remote({ namespace: 'nothing' }));
    await addPolicy('no-secret', remote({ secretName: 'missing' }));
    await addPolicy('untrusted', remote({ secretName: 'old' }));

    const findings = async () => {
      const { checks } = JSON.parse((await run(`doctor -n ${namespace} -o json`)).stdout);
      return checks.flatMap(({ name, findings }) =>
        findings.map(({ level, message }) => `${level} ${name} ${message}`),
      );
    };
    const expected = [
      /^warning addresses/,
      /^problem ports 1 server .*range "tiny"/,
      /^problem autoscalers .*hooked cannot scale: .*401/,
      /^problem autoscalers .*lost names no Fleet/,
      /^problem policies .*empty-here searches the namespace nothing,/,
      /^warning policies .*empty-there searches the namespace nothing of localhost/,
      /^problem policies .*no-secret .*does not exist/,
      /^problem policies .*untrusted cannot use localhost/,
      /^problem certificates .*stranger.* Secret ill\/old expires on/,
    ];
    await expect.poll(findings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });
});
