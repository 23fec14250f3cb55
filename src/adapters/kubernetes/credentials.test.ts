import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { FakeClock } from '../../../test/support/clock.ts';
import { aStatus, authority, clientIdentity, startMockApi } from '../../../test/support/mock-api.ts';
import { issueAuthority } from '../pki/issue.ts';
import { KubeClient } from './client.ts';
import { inClusterOptions } from './in-cluster.ts';
import { loadKubeconfig } from './kubeconfig.ts';

const folder = mkdtempSync(join(tmpdir(), 'regatta-credentials-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const tellCaller = ({ reply, headers, socket }) =>
  reply(200, { who: headers.authorization ?? socket.getPeerCertificate().subject.CN });

async function whoIs(options) {
  const client = new KubeClient(options);
  return (await client.request({ path: '/' }).finally(() => client.close())).who;
}

save('ca.crt', authority.cert);

describe('in a Pod', () => {
  const hasIpv6 = Object.values(networkInterfaces()).some((all) => all.some(({ address }) => address === '::1'));

  test.for(['127.0.0.1', '::1'])(
    'the API server at %s gets a rotated token within a minute',
    async (host, { skip }) => {
      skip(host === '::1' && !hasIpv6, 'this machine has no IPv6');
      const { port } = await startMockApi(tellCaller, host);
      const clock = new FakeClock();
      save('token', 'first\n');
      const options = inClusterOptions({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }, folder, clock);
      expect(await whoIs(options)).toBe('Bearer first');
      save('token', 'second');
      await clock.advance(60_000);
      expect(await whoIs(options)).toBe('Bearer second');
    },
  );

  test.each([
    {
      rule: 'roles that are not read yet',
      code: 403,
      why: 'pods is forbidden: User "a" cannot create resource',
      gives: 'ServiceUnavailable',
    },
    { rule: 'a token that is not known yet', code: 401, why: 'Unauthorized', gives: 'ServiceUnavailable' },
    { rule: 'a full quota', code: 403, why: 'pods "a" is forbidden: exceeded quota', gives: 'Forbidden' },
  ])('a refusal for $rule is $gives', async ({ code, why, gives }) => {
    const status = aStatus(code, code === 401 ? 'Unauthorized' : 'Forbidden', why);
    const { port } = await startMockApi(({ reply }) => reply(code, status));
    save('token', 'first');
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: port };
    await expect(whoIs(inClusterOptions(env, folder))).rejects.toMatchObject({
      reason: gives,
      message: expect.stringContaining(why),
    });
  });

  test("the cluster's new CA is trusted within a minute", async () => {
    const { port } = await startMockApi(tellCaller);
    const clock = new FakeClock();
    save('token', 'first');
    save('ca.crt', (await issueAuthority('old', { nowMs: Date.now(), lifetimeMs: 60_000 })).cert);
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: port };
    const client = new KubeClient(inClusterOptions(env, folder, clock));
    onTestFinished(() => client.close());
    save('ca.crt', authority.cert);
    await expect(client.request({ path: '/' })).rejects.toThrow(/certificate/);
    await clock.advance(60_000);
    expect(await client.request({ path: '/' })).toEqual({ who: 'Bearer first' });
  });

  test('what is missing is named', () => {
    expect(() => inClusterOptions({}, folder)).toThrow(/KUBERNETES_SERVICE_HOST/);
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '1' };
    expect(() => inClusterOptions(env, join(folder, 'none'))).toThrow(/automountServiceAccountToken/);
  });
});

describe('a kubeconfig', () => {
  const aConfig = ({ server = 'https://127.0.0.1:1', user = { token: 't' }, cluster = {}, name = 'dev' } = {}) =>
    stringify({
      'current-context': name,
      clusters: [{ name: 'c', cluster: { server, 'certificate-authority': 'ca.crt', ...cluster } }],
      users: [{ name: 'u', user }],
      contexts: [{ name, context: { cluster: 'c', user: 'u', namespace: `${name}-games` } }],
    });
  const credential = JSON.stringify({ status: { token: 'from-plugin' } });

  test.each([
    { rule: 'a token', user: { token: 'plain' }, who: 'Bearer plain' },
    {
      rule: 'a certificate',
      user: { 'client-certificate-data': btoa(clientIdentity.cert), 'client-key-data': btoa(clientIdentity.key) },
      who: 'ada',
    },
    {
      rule: 'a credential plugin',
      user: { exec: { command: process.execPath, args: ['-p', `'${credential}'`] } },
      who: 'Bearer from-plugin',
    },
  ])('logs in with $rule', async ({ user, who }) => {
    const { options } = await startMockApi(tellCaller);
    const file = save('config', `\uFEFF${aConfig({ server: options.url, user }).replaceAll('\n', '\r\n')}`);
    expect(await whoIs(await loadKubeconfig({ file }))).toBe(who);
  });

  test('of the files in KUBECONFIG, the first to define a name wins', async () => {
    const files = [save('a', aConfig()), save('b', aConfig({ name: 'live', server: 'https://127.0.0.1:2' }))];
    vi.stubEnv('KUBECONFIG', [join(folder, 'absent'), ...files].join(delimiter));
    expect(await loadKubeconfig()).toMatchObject({ namespace: 'dev-games' });
    expect(await loadKubeconfig({ context: 'live' })).toMatchObject({
      namespace: 'live-games',
      url: 'https://127.0.0.1:1',
    });
  });

  test.each([
    { rule: 'an unknown context', text: aConfig(), context: 'prod', says: /no context "prod"/ },
    { rule: 'a proxy', text: aConfig({ cluster: { 'proxy-url': 'http://127.0.0.1:1' } }), says: /proxy-url/ },
    { rule: 'impersonation', text: aConfig({ user: { token: 't', as: 'bob' } }), says: /another user/ },
    { rule: 'bad YAML, without quoting it', text: 'token: hush\n  oops: [', says: /^(?![\s\S]*hush)cannot use/ },
  ])('is refused for $rule', async ({ text, context, says }) => {
    await expect(loadKubeconfig({ file: save('config', text), context })).rejects.toThrow(says);
  });
});
