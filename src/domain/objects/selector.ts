import { entryOf } from '../helpers/maps.ts';
import type { KubeObject, StringMap } from './meta.ts';

export interface LabelRequirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  readonly values?: readonly string[];
}

export interface LabelSelector {
  readonly matchLabels?: StringMap;
  readonly matchExpressions?: readonly LabelRequirement[];
}

export interface FieldRequirement {
  /** A dotted path, such as `status.state`. */
  readonly field: string;
  readonly operator: '=' | '!=';
  readonly value: string;
}

function meets(labels: StringMap | undefined, { key, operator, values = [] }: LabelRequirement): boolean {
  const value = entryOf(labels, key);
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
  }
}

export function matchesLabels(labels: StringMap | undefined, selector: LabelSelector): boolean {
  for (const key in selector.matchLabels) {
    if (labels?.[key] !== selector.matchLabels[key]) return false;
  }
  return selector.matchExpressions?.every((requirement) => meets(labels, requirement)) ?? true;
}

export const valueAt = (object: unknown, path: string): unknown =>
  path.split('.').reduce((parent, key) => entryOf(parent as Record<string, unknown> | undefined, key), object);

export const matchesFields = (object: KubeObject, requirements: readonly FieldRequirement[]): boolean =>
  requirements.every(
    ({ field, operator, value }) => (String(valueAt(object, field) ?? '') === value) === (operator === '='),
  );
