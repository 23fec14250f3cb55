// Docker refuses or ignores some of what Podman takes, and only Podman runs in the tests that have an engine.
import { expect, test } from 'vitest';
import { aServerToRun } from '../../../test/support/pods.ts';
import { toContainerConfig } from './config.ts';
import { toLocalPod } from './pod.ts';

function configsOf(parts, image = {}) {
  const pod = { ...toLocalPod(aServerToRun(parts)), machine: { nodeName: 'local', address: '::1', capacity: {} } };
  const configOf = (container, joins) =>
    toContainerConfig(container, { pod, labels: {}, binds: [], image, joins, isPodman: false });
  const [sidecar, game] = [
    configOf(pod.spec.initContainers[0], { network: 'n' }),
    configOf(pod.spec.containers[0], { sidecar: 's' }),
  ];
  return JSON.parse(JSON.stringify({ sidecar, game }));
}

test("what belongs to the Pod's network is on the sidecar alone", () => {
  const pod = { hostAliases: [{ ip: '192.0.2.1', hostnames: ['lobby'] }], dnsConfig: { nameservers: ['192.0.2.2'] } };
  const { sidecar, game } = configsOf({ pod });
  expect(sidecar).toMatchObject({
    Hostname: 'reef-1-0',
    ExposedPorts: { '7654/udp': {} },
    HostConfig: {
      PortBindings: { '7654/udp': [{ HostPort: '7001' }] },
      ExtraHosts: ['lobby:192.0.2.1'],
      Dns: ['192.0.2.2'],
    },
  });
  expect(game.HostConfig).toMatchObject({ NetworkMode: 'container:s', IpcMode: 'container:s' });
  const fields = Object.keys({ ...game, ...game.HostConfig });
  expect(fields.filter((field) => /^(Hostname|ExposedPorts|PortBindings|ExtraHosts|Dns)/.test(field))).toEqual([]);
});

test.each([
  { asked: {}, User: 'game', becomes: undefined },
  { asked: { runAsGroup: 5 }, User: 'game:staff', becomes: 'game:5' },
  { asked: { runAsUser: 0 }, User: '1000', becomes: '0' },
  { asked: { runAsNonRoot: true }, User: '1000:1000', becomes: undefined },
])('with $asked, an image of $User runs as $becomes', ({ asked, User, becomes }) => {
  expect(configsOf({ pod: { securityContext: asked } }, { User }).game.User).toBe(becomes);
});

test.each(['', 'root', '0:5', 'game'])('runAsNonRoot refuses an image whose user is "%s"', (User) => {
  expect(() => configsOf({ game: { securityContext: { runAsNonRoot: true } } }, { User })).toThrow('has runAsNonRoot');
});

test('the least CPU limit is one that the kernel takes', () => {
  const { HostConfig } = configsOf({ game: { resources: { limits: { cpu: '1m', memory: '64Mi' } } } }).game;
  expect(HostConfig).toMatchObject({ CpuQuota: 1000, CpuShares: 2, Memory: 64 << 20, MemorySwap: 64 << 20 });
});
