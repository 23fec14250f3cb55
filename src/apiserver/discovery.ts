// The documents from which clients learn what is served.
import type { Kind } from '../domain/objects/kind.ts';
import { VERSION } from '../domain/version.ts';
import { GROUPS, pathNameOf, RESOURCES, type Resource, rootPathOf } from './resources.ts';
import { SCALES } from './scale.ts';

/** The Kubernetes whose behaviour is followed. kubectl compares it with its own version. */
const [MAJOR, MINOR] = ['1', '34'];

function toGroup({ group, apiVersion }: Kind) {
  const version = { groupVersion: apiVersion, version: 'v1' };
  return { name: group, versions: [version], preferredVersion: version };
}

function toApiResource(resource: Resource) {
  const { kind, subresource, verbs } = resource;
  return {
    name: pathNameOf(resource),
    singularName: subresource ? '' : kind.kind.toLowerCase(),
    namespaced: kind.namespaced,
    kind: kind.kind,
    verbs: verbs.toSorted(),
    ...(subresource === 'scale' && { group: SCALES.group, version: 'v1', kind: SCALES.kind }),
    ...(!subresource && { shortNames: kind.shortNames }),
  };
}

const toResourceList = ({ apiVersion }: Kind) => ({
  kind: 'APIResourceList',
  apiVersion: 'v1',
  groupVersion: apiVersion,
  resources: RESOURCES.filter(({ kind }) => kind.apiVersion === apiVersion).map(toApiResource),
});

const NAMED_GROUPS = GROUPS.filter(({ group }) => group);

export const DISCOVERY = new Map<string, object>([
  ['/version', { major: MAJOR, minor: MINOR, gitVersion: `v${MAJOR}.${MINOR}.0+regatta-${VERSION}` }],
  ['/api', { kind: 'APIVersions', versions: ['v1'], serverAddressByClientCIDRs: [] }],
  ['/apis', { kind: 'APIGroupList', apiVersion: 'v1', groups: NAMED_GROUPS.map(toGroup) }],
  ...NAMED_GROUPS.map(
    (kind) => [`/apis/${kind.group}`, { kind: 'APIGroup', apiVersion: 'v1', ...toGroup(kind) }] as const,
  ),
  ...GROUPS.map((kind) => [`/${rootPathOf(kind)}`, toResourceList(kind)] as const),
]);
