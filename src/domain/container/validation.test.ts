import { expect, test } from 'vitest';
import { aServerToRun } from '../../../test/support/pods.ts';
import { GAME_SERVERS } from '../kinds.ts';
import { checkRunsAsProcess } from '../process/validation.ts';
import { hostPathFault } from './host-access.ts';
import { checkRunsAsContainers } from './validation.ts';
import { warnOfContainers } from './warnings.ts';

const fieldsOf = (parts, rules = {}) =>
  checkRunsAsContainers(aServerToRun(parts).spec, 'spec', rules).map(({ field }) =>
    field.replace('spec.template.spec.', ''),
  );

const withVolume = (source, ...mounts) => ({
  game: { volumeMounts: mounts.map((mount, index) => ({ name: 'v', mountPath: `/${index}`, ...mount })) },
  pod: { volumes: [{ name: 'v', ...source }] },
});
const securing = (securityContext) => ({ game: { securityContext } });
const CLAIM = { persistentVolumeClaim: { claimName: 'saves' } };
const writer = { name: 'writer', image: 'x', volumeMounts: [{ name: 'v', mountPath: '/v' }] };
const beside = ({ game, pod }, more) => ({ game, pod: { ...pod, ...more } });

test.each([
  { rule: 'an image alone' },
  { rule: 'fields that steer Kubernetes', pod: { nodeSelector: { pool: 'games' }, hostNetwork: false } },
  { rule: 'a folder of the machine', ...withVolume({ hostPath: { path: '/srv/saves' } }, {}) },
  { rule: 'a system file, to read', ...withVolume({ hostPath: { path: '/etc/localtime' } }, { readOnly: true }) },
  { rule: 'a volume with no source', ...withVolume({}, {}) },
  { rule: 'parts of one claim', ...withVolume(CLAIM, { subPath: 'maps' }, { subPath: 'saves' }) },
  {
    rule: 'a subPath that an init container fills',
    ...beside(withVolume(CLAIM, { subPath: 'a' }), { initContainers: [writer] }),
  },
  { rule: "a capability that stays in the Pod's network", ...securing({ capabilities: { add: ['NET_ADMIN'] } }) },
])('accepted: $rule', ({ rule: _, ...parts }) => expect(fieldsOf(parts)).toEqual([]));

test.each([
  { field: 'containers[0].image', game: { image: '$IMAGE' } },
  { field: 'containers[0].imagePullPolicy', game: { imagePullPolicy: 'always' } },
  { field: 'containers[0].resources.limits[nvidia.com/gpu]', game: { resources: { limits: { 'nvidia.com/gpu': 1 } } } },
  { field: 'containers[0].livenessProbe', game: { livenessProbe: { periodSeconds: 1 } } },
  { field: 'containers[0].startupProbe.httpGet.port', game: { startupProbe: { httpGet: { port: 'web' } } } },
  { field: 'containers[0].securityContext.seLinuxOptions', ...securing({ seLinuxOptions: { type: 'spc_t' } }) },
  { field: 'containers[0].volumeMounts[0].mountPath', ...withVolume({ emptyDir: {} }, { mountPath: '/a:rshared' }) },
  { field: 'containers[0].name', pod: { initContainers: [{ name: 'game', image: 'x' }] } },
  { field: 'volumes[0].nfs', ...withVolume({ nfs: { server: 'nas', path: '/' } }) },
  { field: 'volumes[0].hostPath.path', ...withVolume({ hostPath: { path: '/srv/../proc' } }) },
  { field: 'hostNetwork', pod: { hostNetwork: true } },
  { field: 'runtimeClassName', pod: { runtimeClassName: 'gvisor' } },
  { field: 'os.name', pod: { os: { name: 'windows' } } },
])('refused, whatever the flags: $field', ({ field, ...parts }) =>
  expect(fieldsOf(parts, { allowHostAccess: true })).toEqual([field]),
);

test.each([
  { field: 'containers[0].securityContext.privileged', ...securing({ privileged: true }) },
  {
    field: 'containers[0].securityContext.capabilities.add[1]',
    ...securing({ capabilities: { add: ['kill', 'CAP_SYS_ADMIN'] } }),
  },
  {
    field: 'initContainers[0].securityContext.privileged',
    pod: { initContainers: [{ name: 'i', image: 'x', securityContext: { privileged: true } }] },
  },
  {
    field: 'securityContext.seccompProfile.type',
    pod: { securityContext: { seccompProfile: { type: 'Unconfined' } } },
  },
  { field: 'hostPID', pod: { hostPID: true } },
  ...['/', '/var', '//var/./run/docker.sock', '/proc/1/root'].map((path) => ({
    field: 'volumes[0].hostPath.path',
    ...withVolume({ hostPath: { path } }, { readOnly: true }),
  })),
  { field: 'volumes[0].hostPath.path', ...withVolume({ hostPath: { path: '/etc/cron.d' } }, {}) },
  { field: 'containers[0].volumeMounts[1].subPath', ...withVolume(CLAIM, {}, { subPath: 'maps' }) },
  {
    field: 'containers[0].volumeMounts[0].subPath',
    ...beside(withVolume({ emptyDir: {} }, { subPath: 'a' }), { containers: [writer] }),
  },
])('refused unless games may reach the machine: $field', ({ field, ...parts }) => {
  expect(fieldsOf(parts)).toEqual([field]);
  expect(fieldsOf(parts, { allowHostAccess: true })).toEqual([]);
});

test('a guarded path is not reached from above or within, and its namesakes are free', () => {
  const own = { neverMounted: ['/srv/regatta'], neverWritten: [] };
  const paths = ['/srv', '/srv/regatta/tls', '/srv/regatta-saves'];
  expect(paths.map((path) => hostPathFault(path, false, own) !== undefined)).toEqual([true, true, false]);
});

test('as a process, a manifest for containers gets one cause, which names the runtime for it', () => {
  const { spec } = aServerToRun(withVolume(CLAIM, {}));
  expect(checkRunsAsProcess(spec, 'spec')).toMatchObject([{ message: expect.stringContaining('--runtime container') }]);
});

test('a field that has no effect is warned of, once', () => {
  const server = aServerToRun(
    beside(withVolume({ emptyDir: { sizeLimit: '1Gi' } }), { nodeSelector: { pool: 'games' } }),
  );
  expect([...warnOfContainers(GAME_SERVERS, server)]).toEqual([
    expect.stringContaining('volumes[0].emptyDir.sizeLimit'),
    expect.stringContaining('nodeSelector'),
  ]);
  expect([...warnOfContainers(GAME_SERVERS, server, server)]).toEqual([]);
});
