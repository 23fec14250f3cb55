import { describe, expect, test } from 'vitest';
import { CORE, FLEETS, JSON_PATCH, MERGE, SERVERS, startApi } from '../../test/support/api.ts';
import { aFleet } from '../../test/support/objects.ts';
import { GAME_SERVERS } from '../domain/kinds.ts';
import { MAX_BODY_BYTES } from './content.ts';

const HARBOR = `${FLEETS}/harbor`;

/** Lets another writer allocate the server `a` just ahead of the API's first call of this method. */
function racing(method) {
  let hasRaced = false;
  const allocate = { type: 'merge', body: { status: { state: 'Allocated' } } };
  return (store) =>
    new Proxy(store, {
      get: (_, name) =>
        name !== method
          ? store[name].bind(store)
          : async (...args) => {
              const isFirst = !hasRaced;
              hasRaced = true;
              if (isFirst) await store.patch(GAME_SERVERS, { namespace: 'default', name: 'a' }, allocate);
              return store[method](...args);
            },
    });
}

describe('a write that loses a race', () => {
  const labels = { map: 'reef' };

  test.each([
    { rule: 'a patch is applied to the newer object', code: 200, patch: () => ({ metadata: { labels } }) },
    {
      rule: 'a merge patch that pins the version conflicts',
      code: 409,
      patch: (resourceVersion) => ({ metadata: { labels, resourceVersion } }),
    },
    {
      rule: 'a JSON patch that tests the version is invalid',
      code: 422,
      patch: (value) => [
        { op: 'test', path: '/metadata/resourceVersion', value },
        { op: 'add', path: '/metadata/labels', value: labels },
      ],
    },
  ])('$rule', async ({ code, patch }) => {
    const { admin, addServer } = await startApi({ wrapStore: racing('update') });
    const body = patch((await addServer({ name: 'a' })).metadata.resourceVersion);
    expect((await admin.patch(`${SERVERS}/a`, body, Array.isArray(body) ? JSON_PATCH : MERGE)).code).toBe(code);
    const { metadata, status } = (await admin.get(`${SERVERS}/a`)).body;
    expect([status.state, metadata.labels]).toEqual(['Allocated', code === 200 ? labels : undefined]);
  });

  test('an update conflicts', async () => {
    const { admin, addServer } = await startApi({ wrapStore: racing('update') });
    expect((await admin.put(`${SERVERS}/a`, await addServer({ name: 'a' }))).body.reason).toBe('Conflict');
  });

  test('deleting the Ready servers spares one that is allocated meanwhile', async () => {
    const { admin, addServer } = await startApi({ wrapStore: racing('delete') });
    for (const name of ['a', 'b']) await addServer({ name, status: { state: 'Ready' } });
    const { body } = await admin.delete(`${SERVERS}?fieldSelector=status.state%3DReady`);
    expect(body.items.map(({ metadata }) => metadata.name)).toEqual(['b']);
    expect((await admin.get(`${SERVERS}/a`)).body.metadata.deletionTimestamp).toBeUndefined();
  });
});

test('many patches of one object at once all land', async () => {
  const { admin, addServer } = await startApi();
  await addServer({ name: 'a' });
  const keys = Array.from({ length: 40 }, (_, index) => `key-${index}`);
  await Promise.all(keys.map((key) => admin.patch(`${SERVERS}/a`, { metadata: { labels: { [key]: 'x' } } })));
  expect(Object.keys((await admin.get(`${SERVERS}/a`)).body.metadata.labels).sort()).toEqual(keys.sort());
});

test('a YAML body is read, with a BOM and CRLF', async () => {
  const { admin } = await startApi();
  const text = '\uFEFF---\r\n# keys\r\nmetadata:\r\n  name: a\r\nstringData:\r\n  __proto__: b\r\n';
  const { code, body } = await admin.post(`${CORE}/secrets`, text, 'application/yaml');
  expect([code, Object.entries(body.data)]).toEqual([201, [['__proto__', 'Yg==']]]);
});

test('a client may ask for metadata alone', async () => {
  const { admin } = await startApi();
  const { metadata } = (await admin.post(FLEETS, aFleet())).body;
  const { body } = await admin.get(FLEETS, {
    accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1',
  });
  expect(body.items).toEqual([{ kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata }]);
});

const nested = (depth) => '{"a":'.repeat(depth) + 1 + '}'.repeat(depth);
const PROTOBUF = 'application/vnd.kubernetes.protobuf';
const other = aFleet({ name: 'other' });

test.each([
  ['a body over the limit', 413, /limit/, 'POST', FLEETS, { body: ' '.repeat(MAX_BODY_BYTES + 1) }],
  ['deep nesting', 400, /nests/, 'POST', FLEETS, { body: nested(100_000) }],
  ['broken JSON', 400, /not valid JSON/, 'POST', FLEETS, { body: '{' }],
  ['no body', 400, /must be an object/, 'POST', FLEETS, {}],
  ['metadata that is text', 400, /must be an object/, 'POST', FLEETS, { body: { metadata: 'a' } }],
  ['a form', 415, /Content-Type/, 'POST', FLEETS, { body: 'a=b', type: 'application/x-www-form-urlencoded' }],
  ['broken protobuf', 415, /send JSON/, 'POST', FLEETS, { body: 'k8s\0\x0a\x7f', type: PROTOBUF }],
  ['a reply that is not JSON', 406, /JSON/, 'POST', FLEETS, { body: other, headers: { accept: 'text/html' } }],
  ['another kind', 400, /kind is "Secret"/, 'POST', FLEETS, { body: { ...other, kind: 'Secret' } }],
  ['another namespace', 400, /namespace is "eu"/, 'POST', FLEETS, { body: aFleet({ namespace: 'eu' }) }],
  ['an unknown dry run', 400, /dryRun/, 'POST', `${FLEETS}?dryRun=true`, { body: other }],
  ['a create in no namespace', 404, /does not serve/, 'POST', '/apis/agones.dev/v1/fleets', { body: other }],
  ['an update with no version', 422, /resourceVersion/, 'PUT', HARBOR, { body: aFleet() }],
  ['a rename', 400, /name is "b"/, 'PATCH', HARBOR, { body: { metadata: { name: 'b' } }, type: MERGE }],
  ['a patch to null', 400, /must be an object/, 'PATCH', HARBOR, { body: 'null', type: MERGE }],
  ['a patch with a mistake', 422, /spec.replicas/, 'PATCH', HARBOR, { body: { spec: { replicas: -1 } }, type: MERGE }],
  ['a negative scale', 422, /spec.replicas/, 'PUT', `${HARBOR}/scale`, { body: { spec: { replicas: -1 } } }],
  ['a misspelt scale', 422, /spec.replica:/, 'PUT', `${HARBOR}/scale`, { body: { spec: { replica: 1 } } }],
  ['a misspelt dry run', 400, /dryrun/, 'DELETE', HARBOR, { body: { dryrun: ['All'] } }],
  ['a failed precondition', 409, /uid/, 'DELETE', HARBOR, { body: { preconditions: { uid: 'a' } } }],
  ['a misspelt selector on a delete', 400, /labelselector/, 'DELETE', `${FLEETS}?labelselector=a%3Db`, {}],
  ['a delete with an empty name', 404, /does not serve/, 'DELETE', `${FLEETS}/`, {}],
  ['a delete across namespaces', 404, /does not serve/, 'DELETE', '/apis/agones.dev/v1/fleets', {}],
  ['a delete of all Namespaces', 405, /deletecollection/, 'DELETE', '/api/v1/namespaces', {}],
  ['a list of allocations', 405, /create/, 'GET', '/apis/allocation.agones.dev/v1/gameserverallocations', {}],
  ['a name with a slash', 400, /cannot be a name/, 'GET', `${CORE}/pods/..%2F..%2Fa/log`, {}],
  ['a broken escape', 400, /cannot be a name/, 'GET', `${FLEETS}/%zz`, {}],
  ['a broken selector', 400, /label selector/, 'GET', `${FLEETS}?labelSelector=a%20b`, {}],
  ['a negative limit', 400, /limit/, 'GET', `${FLEETS}?limit=-1`, {}],
])('%s is refused, and changes nothing', async (_, code, says, method, path, options) => {
  const { admin } = await startApi();
  const fleet = (await admin.post(FLEETS, aFleet({ replicas: 2 }))).body;
  expect(await admin.send(method, path, options)).toMatchObject({
    code,
    body: { kind: 'Status', code, message: expect.stringMatching(says) },
  });
  expect((await admin.get(FLEETS)).body.items).toEqual([fleet]);
});
