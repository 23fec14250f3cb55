import { expect, test } from 'vitest';
import { fit, unfit } from '../../../scripts/query-names.mjs';
import { aGameServer } from '../../../test/support/objects.ts';
import { QUERY_NAMES, UNFIT_QUERY_NAMES } from '../../gen/query-names.ts';
import { checkRegattaAnnotations } from '../admission/annotations.ts';
import { GAME_SERVERS } from '../kinds.ts';

const PORTS = [{ containerPort: 7654 }];

test.each([
  { rule: 'a game is known by its name', query: 'openarena' },
  { rule: 'or by its protocol', query: 'protocol-valve' },
  { rule: 'a mistyped name gets a suggestion', query: 'openarna', fault: 'did you mean "openarena"?' },
  { rule: 'so does a bare protocol', query: 'valve', fault: 'did you mean "protocol-valve"?' },
  { rule: 'an unknown game is pointed to its port', query: 'teeworlds', fault: 'regatta.dev/without-sdk' },
  { rule: 'a query that leaves the machine is refused', query: 'minetest', fault: 'on the internet' },
  { rule: 'a query needs a port', query: 'openarena', ports: [], fault: 'no port to query' },
  { rule: 'a query means no SDK', query: 'openarena', withoutSdk: 'false', fault: 'is "false"' },
  { rule: 'something must show readiness', withoutSdk: 'true', ports: [], fault: 'give it a port' },
])('$rule', ({ query, withoutSdk, ports = PORTS, fault }) => {
  const annotations = {
    ...(query && { 'regatta.dev/query': query }),
    ...(withoutSdk && { 'regatta.dev/without-sdk': withoutSdk }),
  };
  const causes = checkRegattaAnnotations(GAME_SERVERS, aGameServer({ annotations, spec: { ports } }), undefined);
  expect(causes.map(({ message }) => message)).toEqual(fault ? [expect.stringContaining(fault)] : []);
});

test('the names are those of the gamedig that is installed', () => {
  expect([QUERY_NAMES, UNFIT_QUERY_NAMES]).toEqual([fit, unfit]);
});
