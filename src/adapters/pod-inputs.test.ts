import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { memoryStore } from '../../test/support/store.ts';
import { resolveProgram } from '../domain/inputs/environment.ts';
import { filesOf, variablesOf } from '../domain/inputs/resolve.ts';
import { checkPodInputs } from '../domain/inputs/validation.ts';
import { CONFIG_MAPS, SECRETS } from '../domain/kinds.ts';
import { loadPodContext, writeVolume } from './pod-inputs.ts';

const specOf = (game, volumes = []) => ({ containers: [{ name: 'game', ...game }], volumes });

async function load(game, volumes) {
  const store = await memoryStore();
  const named = (name) => ({ apiVersion: 'v1', metadata: { namespace: 'default', name } });
  const data = { MAP: 'reef', MOTD: '$(MAP) for $$5' };
  await store.create(CONFIG_MAPS, { ...named('rules'), kind: 'ConfigMap', data, binaryData: { raw: 'AP8K' } });
  await store.create(SECRETS, { ...named('login'), kind: 'Secret', data: { key: btoa('hunter2') } });
  const metadata = { namespace: 'default', name: 'one', uid: 'u', labels: { b: 'two "2"', a: '1' } };
  return loadPodContext(store, { metadata, spec: specOf(game, volumes) }, { nodeName: 'local', address: '127.0.0.1' });
}

async function environmentOf(game) {
  const pod = await load(game);
  return resolveProgram({ argv: [], env: variablesOf(pod, pod.spec.containers[0]) }, new Map()).env;
}

test('env outranks envFrom, and only what the manifest says is expanded', async () => {
  const env = await environmentOf({
    resources: { limits: { memory: '100Mi', cpu: '250m' } },
    envFrom: [
      { configMapRef: { name: 'rules' } },
      { prefix: 'DB_', secretRef: { name: 'login' } },
      { secretRef: { name: 'absent', optional: true } },
    ],
    env: [
      { name: 'MAP', value: '$(MAP)-2' },
      { name: 'COPY', valueFrom: { configMapKeyRef: { name: 'rules', key: 'MOTD' } } },
      { name: 'NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'MIB', valueFrom: { resourceFieldRef: { resource: 'requests.memory', divisor: '1Mi' } } },
      { name: 'CORES', valueFrom: { resourceFieldRef: { resource: 'limits.cpu', divisor: '0' } } },
    ],
  });
  const motd = '$(MAP) for $$5';
  expect(env).toMatchObject({ MAP: 'reef-2', MOTD: motd, COPY: motd, DB_key: 'hunter2' });
  expect(env).toMatchObject({ NAME: 'one', MIB: '100', CORES: '1' });
});

test.each([
  [{ envFrom: [{ configMapRef: { name: 'absent' } }] }, 'Container game needs ConfigMap default/absent'],
  [{ env: [{ name: 'X', valueFrom: { secretKeyRef: { name: 'login', key: 'no' } } }] }, 'key no of Secret'],
])('what is missing is named, and worth another try', async (game, text) => {
  const message = expect.stringContaining(text);
  await expect(environmentOf(game)).rejects.toMatchObject({ reason: 'NotFound', message });
});

test('a projected volume is written with its folders, bytes and modes', async () => {
  const sources = [
    { configMap: { name: 'rules' } },
    { secret: { name: 'login', items: [{ key: 'key', path: 'deep/er/key', mode: 0o400 }] } },
    { secret: { name: 'login', optional: true, items: [{ key: 'no', path: 'no' }] } },
    { downwardAPI: { items: [{ path: 'labels', fieldRef: { fieldPath: 'metadata.labels' } }] } },
  ];
  const volume = { name: 'all', projected: { defaultMode: 0o666, sources } };
  const files = filesOf(await load({}, [volume]), volume);
  expect(files.map(({ path }) => path)).toEqual(['MAP', 'MOTD', 'raw', 'deep/er/key', 'labels']);

  const folder = mkdtempSync(join(tmpdir(), 'regatta-volume-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await writeVolume(folder, files);
  const read = (path) => [readFileSync(join(folder, path), 'latin1'), statSync(join(folder, path)).mode & 0o777];
  expect(['raw', 'deep/er/key', 'labels'].map(read)).toEqual([
    ['\0\xff\n', 0o666],
    ['hunter2', 0o400],
    ['a="1"\nb="two \\"2\\""', 0o666],
  ]);
});

test.each([
  [{ configMap: { name: 'c', items: [{ key: 'k', path: 'a/../../b' }] } }, 'configMap.items[0].path'],
  [{ secret: { secretName: 's', items: [{ key: 'k', path: '/etc/b' }] } }, 'secret.items[0].path'],
  [{ secret: { secretName: 's', defaultMode: 644 } }, 'secret.defaultMode'],
  [{ secret: {} }, 'secret.secretName'],
  [{ name: '../up' }, 'name'],
  [{ projected: { sources: [{ serviceAccountToken: { path: 't' } }] } }, 'projected.sources[0].serviceAccountToken'],
])('the volume %j is refused', (volume, field) => {
  const causes = [...checkPodInputs(specOf({}, [{ name: 'v', ...volume }]), 'pod')];
  expect(causes.map((cause) => cause.field)).toEqual([`pod.volumes[0].${field}`]);
});
