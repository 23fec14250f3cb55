import { mkdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FLEETS } from '../../src/domain/kinds.ts';
import { refTo } from '../support/games.ts';
import { aFleet } from '../support/objects.ts';
import { type Regatta, startRegatta } from '../support/regatta.ts';

let regatta: Regatta;
beforeAll(async () => {
  regatta = await startRegatta({ files: ['a', 'b', 'c'].map((name) => aFleet({ name })) });
});
afterAll(() => regatta.close());

test('validate skips the kinds of others, and lists every fault of ours', async () => {
  const folder = `${regatta.folder}/mixed`;
  mkdirSync(folder);
  regatta.file({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'lobby' } }, 'mixed/lobby.yaml');
  regatta.file({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'lobby' } }, 'mixed/service.yaml');
  regatta.file({ apiVersion: 'example.com/v1', kind: 'AllowList' }, 'mixed/allowed.yaml');
  regatta.file(aFleet(), 'mixed/fleet.yaml');
  expect(await regatta.run(['validate', folder])).toMatchObject({
    code: 0,
    stdout: 'Fleet harbor is valid\n',
    stderr: expect.stringMatching(/allowed.yaml:1: skipped.*lobby.yaml:1: skipped.*Deployment.*Service/s),
  });
  expect(await regatta.run(['apply', '-f', folder])).toMatchObject({ code: 2 });

  regatta.file(aFleet({ replicas: -1 }), 'mixed/fleet.yaml');
  regatta.file({ ...aFleet(), kind: 'Flet' }, 'mixed/kind.yaml');
  regatta.file({ ...aFleet(), apiVersion: 'agones.io/v1' }, 'mixed/version.yaml');
  regatta.file({ apiVersion: 'v1', kind: 'Secrt' }, 'mixed/secret.yaml');
  regatta.file('a: [', 'mixed/syntax.yaml');
  const { code, stderr } = await regatta.run(['validate', folder]);
  expect(code).toBe(2);
  for (const fault of [/spec.replicas/, /did you mean Fleet/, /must be agones.dev\/v1/, /mean Secret/, /syntax.yaml/]) {
    expect(stderr).toMatch(fault);
  }
});

test('a label or annotation with nothing after its key is empty', async () => {
  const fleet = aFleet({ name: 'blank' });
  const marks = { annotations: { note: null }, labels: { canary: null } };
  Object.assign(fleet.metadata, marks);
  Object.assign(fleet.spec.template.metadata, marks);
  const file = regatta.file(fleet);
  expect(await regatta.run(['validate', file])).toMatchObject({ code: 0 });
  expect(await regatta.run(['apply', '-f', file])).toMatchObject({ code: 0 });
  expect((await regatta.run(['apply', '-f', file])).stdout).toMatch(/unchanged/);
  expect((await regatta.store.get(FLEETS, refTo('blank'))).metadata).toMatchObject({
    annotations: { note: '' },
    labels: { canary: '' },
  });
});

test('scale takes several Fleets, and scales none if one is misspelt', async () => {
  const sizes = () =>
    Promise.all(['a', 'b', 'c'].map(async (name) => (await regatta.store.get(FLEETS, refTo(name))).spec.replicas));
  const scale = (words: string) => regatta.run(['scale', ...words.split(' ')]);
  expect(await scale('a b c --replicas 1')).toMatchObject({ code: 0 });
  expect(await scale('fleet a b --replicas 2')).toMatchObject({ code: 0 });
  expect(await scale('fleet/a --replicas 3')).toMatchObject({ code: 0 });
  expect(await scale('a nowhere --replicas 0')).toMatchObject({ code: 4 });
  expect(await sizes()).toEqual([3, 2, 1]);
  expect((await regatta.run(['rollout', 'undo', 'a', 'b'])).stderr).toMatch(/name one Fleet/);
});
