import { expect, test } from 'vitest';
import { loginsFor, parseImage, pullPolicyOf } from './image.ts';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  ['game', 'docker.io/library/game', 'latest', 'Always'],
  ['studio/game:1.2', 'docker.io/studio/game', '1.2', 'IfNotPresent'],
  ['localhost:5000/game', 'localhost:5000/game', 'latest', 'Always'],
  [`example.com/a/b:latest@${DIGEST}`, 'example.com/a/b', DIGEST, 'IfNotPresent'],
])('%s is read as Kubernetes reads it', (image, repository, version, policy) => {
  expect([parseImage(image), pullPolicyOf({ image })]).toEqual([{ repository, version }, policy]);
});

test.each(['Game', 'game:', 'a/../b', 'game?force=1', 'game:1 ', `${'a-'.repeat(250)}!`])(
  '%s names no image',
  (text) => {
    expect(parseImage(text)).toBeUndefined();
  },
);

const secretOf = (key, content) => ({
  data: { [key]: btoa(typeof content === 'string' ? content : JSON.stringify(content)) },
});

test.each([
  ['https://index.docker.io/v1/', 'studio/game', true],
  ['example.com', 'example.com/game', true],
  ['*.example.com/studio', 'eu.example.com/studio/game', true],
  ['example.com/studio', 'example.com/studio-two/game', false],
  ['example.com', 'example.com.evil.test/game', false],
  ['example.com', 'example.com:5000/game', false],
  ['example.com', 'game', false],
])('a login for %s goes with %s: %s', (address, image, isSent) => {
  const secret = secretOf('.dockerconfigjson', { auths: { [address]: { auth: btoa('me:pass:word') } } });
  expect(loginsFor(parseImage(image), [secret])).toMatchObject(
    isSent ? [{ username: 'me', password: 'pass:word' }] : [],
  );
});

test('the older format is read too, and a Secret that holds no logins gives none', () => {
  const login = { username: 'me', password: 'word' };
  const secrets = [secretOf('.dockerconfigjson', '{'), {}, secretOf('.dockercfg', { 'example.com': login })];
  expect(loginsFor(parseImage('example.com/game'), secrets)).toEqual([{ ...login, serveraddress: 'example.com' }]);
});
