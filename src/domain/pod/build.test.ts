import { expect, test } from 'vitest';
import { aServerToRun, POD_SETTINGS } from '../../../test/support/pods.ts';
import { VERSION } from '../version.ts';
import { toPod } from './build.ts';

const TOKEN_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

function build(given, settings = POD_SETTINGS) {
  const server = aServerToRun(given);
  const before = structuredClone(server);
  const pod = JSON.parse(JSON.stringify(toPod(server, settings)));
  expect(server).toEqual(before);
  return { ...pod, game: pod.spec.containers[0], sidecar: pod.spec.initContainers[0] };
}

const envOf = ({ env }) => env.map(({ name, value, valueFrom }) => `${name}=${value ?? valueFrom.fieldRef.fieldPath}`);

test("a Pod has its server's name and owner, and the template's marks but not the server's", () => {
  const marks = { name: 'x', uid: 'x', labels: { map: 'reef', 'agones.dev/role': 'x' }, annotations: { note: 'n' } };
  const { metadata, spec } = build({ marks, metadata: { labels: { own: 'label' } } });
  expect(metadata).toEqual({
    name: 'reef-1.0',
    namespace: 'default',
    labels: {
      map: 'reef',
      'agones.dev/role': 'gameserver',
      'agones.dev/gameserver': 'reef-1.0',
      'agones.dev/safe-to-evict': 'false',
    },
    annotations: {
      note: 'n',
      'agones.dev/container': 'game',
      'agones.dev/sdk-version': VERSION,
      'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
    },
    ownerReferences: [expect.objectContaining({ uid: 'uid-1', controller: true, blockOwnerDeletion: true })],
  });
  expect(spec).toMatchObject({ hostname: 'reef-1-0', restartPolicy: 'Never' });
});

test("the template's hostname and restart policy are kept", () => {
  const pod = { hostname: 'mine', restartPolicy: 'OnFailure' };
  expect(build({ pod }).spec).toMatchObject(pod);
});

test('the sidecar starts first, stays running, and knows its server', () => {
  const { spec, sidecar } = build({ pod: { initContainers: [{ name: 'fetch' }] }, sdkServer: { grpcPort: 9000 } });
  expect(spec.initContainers.map(({ name }) => name)).toEqual(['agones-gameserver-sidecar', 'fetch']);
  expect(sidecar).toMatchObject({ restartPolicy: 'Always', securityContext: { capabilities: { drop: ['ALL'] } } });
  expect(sidecar.args.slice(-3)).toEqual(['/app/dist/pod-sidecar.cjs', '--grpc-port=9000', '--http-port=9358']);
  expect(envOf(sidecar)).toEqual([
    'GAMESERVER_NAME=reef-1.0',
    'POD_NAMESPACE=metadata.namespace',
    'POD_IPS=status.podIPs',
    'LOG_LEVEL=Info',
  ]);
});

test("the installation's settings shape the sidecar", () => {
  const chosen = { image: 'other', resources: { limits: { cpu: '1' } }, securityContext: { runAsUser: 7 } };
  const sidecar = { ...chosen, alwaysPull: true, env: [{ name: 'A', value: 'b' }] };
  const built = build({}, { ...POD_SETTINGS, sidecar }).sidecar;
  expect(built).toMatchObject({ ...chosen, imagePullPolicy: 'Always' });
  expect(envOf(built)).toContain('A=b');
});

test("every container gets the game's ports before its own variables, and the SDK's ports in place of its own", () => {
  const env = [
    { name: 'AGONES_SDK_GRPC_PORT', value: '1' },
    { name: 'BIND', value: ':$(REGATTA_PORT_DEFAULT)' },
  ];
  const { spec } = build({
    game: { env },
    pod: { containers: [{ name: 'b', env }], initContainers: [{ name: 'c', env }] },
  });
  for (const container of [...spec.containers, spec.initContainers[1]]) {
    expect(envOf(container)).toEqual([
      'REGATTA_PORT_DEFAULT=7654',
      'BIND=:$(REGATTA_PORT_DEFAULT)',
      'AGONES_SDK_GRPC_PORT=9357',
      'AGONES_SDK_HTTP_PORT=9358',
    ]);
  }
});

test.each([
  { rule: 'Static maps its host port', port: { portPolicy: 'Static' }, gives: [{ hostPort: 7001, protocol: 'UDP' }] },
  { rule: 'None has no host port', port: { portPolicy: 'None' }, gives: [{ protocol: 'UDP' }] },
  {
    rule: 'None with TCPUDP is both protocols too',
    port: { portPolicy: 'None', protocol: 'TCPUDP' },
    gives: [{ protocol: 'TCP' }, { protocol: 'UDP' }],
  },
  {
    rule: 'TCPUDP is both protocols',
    port: { portPolicy: 'Static', protocol: 'TCPUDP' },
    gives: ['TCP', 'UDP'].map((protocol) => ({ hostPort: 7001, protocol })),
  },
])('$rule', ({ port, gives }) => {
  const { game } = build({ ports: [{ name: 'p', containerPort: 7654, hostPort: 7001, ...port }] });
  expect(game.ports).toEqual(gives.map((rest) => ({ containerPort: 7654, ...rest })));
});

test('a port follows those of the container that it names, and a Passthrough one is listed by its place', () => {
  const ports = [{ portPolicy: 'Passthrough', container: 'voice', containerPort: 7002, hostPort: 7002 }];
  const pod = { initContainers: [{ name: 'voice', restartPolicy: 'Always', ports: [{ containerPort: 80 }] }] };
  const { game, spec, metadata } = build({ ports, pod });
  expect(game.ports).toEqual([]);
  expect(spec.initContainers[1].ports).toMatchObject([{ containerPort: 80 }, { hostPort: 7002 }]);
  expect(metadata.annotations['agones.dev/container-passthrough-port-assignment']).toBe('{"voice":[1]}');
});

const OWN_PROBE = { tcpSocket: { port: 1 } };
test.each([
  {
    rule: "the kubelet probes the game through the sidecar, on spec.health's terms",
    given: { health: { initialDelaySeconds: 60, periodSeconds: 7, failureThreshold: 2 } },
    probe: {
      httpGet: { path: '/gshealthz', port: 8080 },
      initialDelaySeconds: 60,
      periodSeconds: 7,
      timeoutSeconds: 7,
      failureThreshold: 2,
    },
  },
  { rule: 'disabled health has no probe', given: { health: { disabled: true } } },
  {
    rule: "a game's own probe is kept",
    given: { game: { livenessProbe: OWN_PROBE } },
    probe: OWN_PROBE,
  },
])('$rule', ({ given, probe }) => {
  expect(build(given).game.livenessProbe).toEqual(probe);
});

test.each([
  { rule: 'the token is hidden from the game alone', volumes: [], name: 'empty' },
  { rule: "a user's volume named empty does not clash", volumes: [{ name: 'empty' }], name: 'empty-2' },
])('$rule', ({ volumes, name }) => {
  const { spec, game, sidecar } = build({ pod: { volumes, containers: [{ name: 'other' }] } });
  expect(spec).toMatchObject({ serviceAccountName: 'agones-sdk', volumes: [...volumes, { name, emptyDir: {} }] });
  expect(game.volumeMounts).toEqual([{ name, mountPath: TOKEN_FOLDER, readOnly: true }]);
  expect([sidecar.volumeMounts, spec.containers[1].volumeMounts]).toEqual([undefined, undefined]);
});

test('a template that names its service account has nothing hidden', () => {
  const { spec, game } = build({ pod: { serviceAccountName: 'mine' } });
  expect([spec.serviceAccountName, spec.volumes, game.volumeMounts]).toEqual(['mine', undefined, undefined]);
});

test.each([
  { rule: 'Always', safe: 'Always', annotation: 'true', label: 'true' },
  { rule: 'OnUpgrade', safe: 'OnUpgrade', annotation: 'false', label: 'true' },
  { rule: 'Never', safe: 'Never', annotation: 'false', label: 'false' },
  {
    rule: "the template's values win",
    safe: 'Always',
    marks: {
      labels: { 'agones.dev/safe-to-evict': 'false' },
      annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
    },
    annotation: 'false',
    label: 'false',
  },
])('eviction: $rule', ({ safe, marks, annotation, label }) => {
  expect(build({ eviction: { safe }, marks }).metadata).toMatchObject({
    annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': annotation },
    labels: { 'agones.dev/safe-to-evict': label },
  });
});

test("Packed adds to the template's affinity, and Distributed does not", () => {
  const preferring = (...terms) => ({
    nodeAffinity: {},
    podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }, ...terms] },
  });
  const pod = { affinity: preferring() };
  const labelSelector = { matchLabels: { 'agones.dev/role': 'gameserver' } };
  const podAffinityTerm = { topologyKey: 'kubernetes.io/hostname', labelSelector };
  expect(build({ pod }).spec.affinity).toEqual(preferring({ weight: 100, podAffinityTerm }));
  expect(build({ pod, scheduling: 'Distributed' }).spec.affinity).toEqual(preferring());
});

const DRAWN = [{ portPolicy: 'Passthrough', containerPort: 7001, hostPort: 7001 }];

test.each([
  { rule: 'follow from a drawn port', given: { ports: DRAWN }, ports: [62001, 63501, 65001] },
  { rule: 'stay as chosen', given: { ports: DRAWN, sdkServer: { httpPort: 9001 } }, ports: [9357, 9001, 64001] },
  { rule: 'stay the usual ones with no drawn port', given: { ports: [] }, ports: [9357, 9358, 64358] },
])("on the node's network, the sidecar's ports $rule, and are claimed", ({ given, ports }) => {
  const { game, sidecar } = build({ ...given, pod: { hostNetwork: true } });
  const [grpc, http, probe] = ports;
  expect(sidecar.args.slice(-3)).toEqual([`--grpc-port=${grpc}`, `--http-port=${http}`, `--health-port=${probe}`]);
  expect(envOf(game).slice(-2)).toEqual([`AGONES_SDK_GRPC_PORT=${grpc}`, `AGONES_SDK_HTTP_PORT=${http}`]);
  expect([game, sidecar].map(({ livenessProbe }) => livenessProbe.httpGet.port)).toEqual([probe, probe]);
  expect(game.ports.slice(-3).map(({ hostPort }) => hostPort)).toEqual(ports);
});
