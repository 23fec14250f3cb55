import { QUERY_NAMES, UNFIT_QUERY_NAMES } from '../../gen/query-names.ts';
import type { FieldCause } from '../errors.ts';
import { withSpecDefaults } from '../gameserver/defaults.ts';
import type { GameServerSpec } from '../gameserver/schema.ts';
import { readinessOf } from '../gameserver/without-sdk.ts';
import { entryOf } from '../helpers/maps.ts';
import { closestName } from '../helpers/suggest.ts';
import { forbidden } from '../objects/causes.ts';
import type { StringMap } from '../objects/meta.ts';
import { QUERY_ANNOTATION, WITHOUT_SDK_ANNOTATION } from '../objects/well-known.ts';

const INSTEAD = `use ${WITHOUT_SDK_ANNOTATION}: "true", which needs no query`;

export function queryFault(name: string): string | undefined {
  if (QUERY_NAMES.includes(name)) return undefined;
  const [why] = Object.entries(UNFIT_QUERY_NAMES).find(([, names]) => names.includes(name)) ?? [];
  if (why) return `this game's query ${why}; ${INSTEAD}`;
  const meant = closestName(name, QUERY_NAMES) ?? closestName(`protocol-${name}`, QUERY_NAMES);
  return `must be a game or protocol that gamedig knows; ${meant ? `did you mean "${meant}"?` : `otherwise ${INSTEAD}`}`;
}

export function* checkWithoutSdk(annotations: StringMap, spec: GameServerSpec, path: string): Iterable<FieldCause> {
  const readiness = readinessOf({ metadata: { annotations }, spec: withSpecDefaults(spec) });
  if (readiness?.by === 'port' && !readiness.port) {
    const why = 'nothing would show that the game is ready; give it a port, or its container a readinessProbe';
    yield forbidden(`${path}[${WITHOUT_SDK_ANNOTATION}]`, why);
  }
  if (readiness?.by !== 'query') return;
  if (!readiness.port) yield forbidden(`${path}[${QUERY_ANNOTATION}]`, 'the server has no port to query');
  if (entryOf(annotations, WITHOUT_SDK_ANNOTATION) === 'false') {
    yield forbidden(
      `${path}[${QUERY_ANNOTATION}]`,
      `it takes the place of the SDK, but ${WITHOUT_SDK_ANNOTATION} is "false"`,
    );
  }
}
