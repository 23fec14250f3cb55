import type { KubeObject } from './meta.ts';

/** Where objects of type T live in a Kubernetes-style API. */
export interface Kind<T extends KubeObject = KubeObject> {
  /** Empty for Kubernetes's core group. */
  readonly group: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly shortNames: readonly string[];
  readonly namespaced: boolean;
  /** Whether `status` is written apart from the rest, through a subresource. */
  readonly hasStatus: boolean;
  /** Never set: it carries the type. */
  readonly type?: T;
}

export function defineKind<T extends KubeObject>(group: string, kind: string, traits: Partial<Kind<T>> = {}): Kind<T> {
  return {
    group,
    apiVersion: group ? `${group}/v1` : 'v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    shortNames: [],
    namespaced: true,
    hasStatus: false,
    ...traits,
  };
}

/** As Kubernetes names a resource in messages: `fleets.agones.dev`, `secrets`. */
export const resourceNameOf = ({ plural, group }: Kind): string => (group ? `${plural}.${group}` : plural);
