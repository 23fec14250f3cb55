// Fields that a process takes, so that one manifest serves both homes, but that have no effect on it.
import { type Game, isWithoutSdk } from '../gameserver/without-sdk.ts';
import { isSameJson } from '../helpers/equal.ts';
import { type Fields, isFields } from '../helpers/fields.ts';
import { FLEETS, GAME_SERVERS, SETS } from '../kinds.ts';
import type { Kind } from '../objects/kind.ts';
import { valueAt } from '../objects/selector.ts';
import { PROBE_FIELDS } from '../pod/probe.ts';

const USE_CONTAINERS = 'use "regatta up --runtime container"';

const SPEC_PATHS = new Map<Kind, string>([
  [GAME_SERVERS, 'spec'],
  [SETS, 'spec.template.spec'],
  [FLEETS, 'spec.template.spec'],
]);

/** Honoured, refused, or with a warning of their own. Naming these keeps any other field from passing in silence. */
const ACCOUNTED_FOR = {
  pod: ['containers', 'restartPolicy', 'securityContext', 'terminationGracePeriodSeconds', 'volumes', 'hostNetwork'],
  container: [
    ...['name', 'image', 'command', 'args', 'env', 'envFrom', 'workingDir', 'volumeMounts'],
    ...['resources', 'restartPolicy', 'securityContext'],
  ],
  securityContext: ['runAsUser', 'runAsGroup', 'runAsNonRoot'],
};

const PROBED: readonly string[] = [...PROBE_FIELDS, 'ports'];

const SDK_PORTS = { httpPort: 'AGONES_SDK_HTTP_PORT', grpcPort: 'AGONES_SDK_GRPC_PORT' };

const isSet = (value: unknown): boolean =>
  value != null && value !== '' && (typeof value !== 'object' || Object.keys(value).length > 0);

const containersOf = (spec: unknown): Fields[] => [valueAt(spec, 'template.spec.containers')].flat().filter(isFields);

function idleFieldsOf(fields: unknown, part: keyof typeof ACCOUNTED_FOR, path: string): string[] {
  if (!isFields(fields)) return [];
  const idle = Object.keys(fields).filter((name) => isSet(fields[name]) && !ACCOUNTED_FOR[part].includes(name));
  return [
    ...idle.map((name) => path + name),
    ...idleFieldsOf(fields.securityContext, 'securityContext', `${path}securityContext.`),
  ];
}

const programOf = ({ command, args, workingDir }: Fields) => [command, args, workingDir];

function* warnOfContainer(container: Fields, earlier: Fields | 'unknown' | undefined, path: string): Iterable<string> {
  // Every manifest must name an image, so it is worth a word only where it may be mistaken for the build.
  const isOnlyImageNew =
    isFields(earlier) && earlier.image !== container.image && isSameJson(programOf(earlier), programOf(container));
  if (isOnlyImageNew || earlier === 'unknown') {
    yield `${path}.image: a process is not started from its image, so a new one runs the same program; change \`command\`, \`args\` or \`workingDir\`, or ${USE_CONTAINERS}`;
  }
  const idle = ['limits', 'requests']
    .flatMap((side) => Object.keys(valueAt(container, `resources.${side}`) ?? {}).map((name) => `${side}.${name}`))
    .filter((field) => field !== 'limits.memory');
  if (idle.length > 0) {
    yield `${path}.resources: only limits.memory binds a process, and not ${idle.join(', ')}; for a CPU limit, ${USE_CONTAINERS}`;
  }
}

/**
 * What an admitted manifest says in vain, as its author wrote it. `previous` is the stored object, or `unknown` where
 * there is no server to ask.
 */
export function* warnOfProcess(kind: Kind, written: object, previous?: object | 'unknown'): Iterable<string> {
  const path = SPEC_PATHS.get(kind);
  if (!path) return;
  const [spec, earlierSpec] = [valueAt(written, path), valueAt(previous, path)];
  const isChanged = (part: string) => !isSameJson(valueAt(spec, part), valueAt(earlierSpec, part));
  const containers = containersOf(spec);

  for (const [field, variable] of Object.entries(SDK_PORTS)) {
    const isInVain = isSet(valueAt(spec, `sdkServer.${field}`)) && (isChanged('template') || isChanged('sdkServer'));
    if (isInVain && !JSON.stringify(containers).includes(variable)) {
      yield `${path}.sdkServer.${field}: each process has its SDK at a free port, which is in ${variable}; if the game does not read that, as Unreal's plugin does not, pass it $(${variable}) in \`args\`, or ${USE_CONTAINERS}`;
    }
  }
  if (!isChanged('template')) return;

  const podPath = `${path}.template.spec`;
  const earlierByName = new Map(containersOf(earlierSpec).map((each) => [each.name, each]));
  for (const [index, container] of containers.entries()) {
    const earlier = previous === 'unknown' ? previous : earlierByName.get(container.name);
    yield* warnOfContainer(container, earlier, `${podPath}.containers[${index}]`);
  }
  // The probes of a game without the SDK are run, and its ports give them names to use.
  const metadata = valueAt(written, path.replace(/spec$/, 'metadata')) as Game['metadata'];
  const game = containers.find(({ name }) => containers.length === 1 || name === valueAt(spec, 'container'));
  const probed = isWithoutSdk(metadata) ? game : undefined;
  const unprobed = (container: Fields) =>
    Object.fromEntries(Object.entries(container).filter(([field]) => container !== probed || !PROBED.includes(field)));
  const idle = [
    ...idleFieldsOf(valueAt(spec, 'template.spec'), 'pod', ''),
    ...containers.flatMap((container, index) =>
      idleFieldsOf(unprobed(container), 'container', `containers[${index}].`),
    ),
  ];
  if (idle.length > 0) yield `${podPath}: these steer Kubernetes, and have no effect on a process: ${idle.join(', ')}`;
}
