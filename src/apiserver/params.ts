import { selectableFieldsOf } from '../domain/admission/definitions.ts';
import { RegattaError } from '../domain/errors.ts';
import { EVENTS, NAMESPACES, SECRETS } from '../domain/kinds.ts';
import { quoted } from '../domain/objects/causes.ts';
import type { Kind } from '../domain/objects/kind.ts';
import type { FieldRequirement } from '../domain/objects/selector.ts';
import { parseFieldSelector, parseLabelSelector } from '../domain/objects/selector-text.ts';
import type { Query } from '../ports/store.ts';

/** Throws unless the value is absent or one of the choices. */
export function choiceOf<const T>(name: string, value: unknown, choices: readonly T[]): T | undefined {
  const choice = choices.find((known) => known === value);
  if (choice !== undefined || (value ?? '') === '') return choice;
  throw new RegattaError(
    'BadRequest',
    `${name} must be one of ${choices.map(quoted).join(', ')}, not ${quoted(value)}`,
  );
}

export function flagOf(params: URLSearchParams, name: string): boolean | undefined {
  // Python's client writes True.
  const word = choiceOf(name, params.get(name)?.toLowerCase(), ['true', 'false', '1', '0']);
  return word && (word === 'true' || word === '1');
}

export function countOf(params: URLSearchParams, name: string): number | undefined {
  const text = params.get(name);
  if (!text) return undefined;
  if (!/^\d{1,15}$/.test(text))
    throw new RegattaError('BadRequest', `${name} must be a whole number, not ${quoted(text)}`);
  return Number(text);
}

export const isDryRun = (words: readonly unknown[]): boolean =>
  words.map((word) => choiceOf('dryRun', word, ['All'])).includes('All');

const INVOLVED_FIELDS = ['kind', 'namespace', 'name', 'uid', 'apiVersion', 'resourceVersion', 'fieldPath'];

const CORE_FIELDS = new Map<Kind, readonly string[]>([
  [NAMESPACES, ['status.phase']],
  [SECRETS, ['type']],
  [
    EVENTS,
    [...INVOLVED_FIELDS.map((name) => `involvedObject.${name}`), 'reason', 'reportingComponent', 'source', 'type'],
  ],
]);

function fieldsOf(kind: Kind, text: string): FieldRequirement[] {
  const known = ['metadata.name', 'metadata.namespace', ...(CORE_FIELDS.get(kind) ?? selectableFieldsOf(kind))];
  return parseFieldSelector(text).map((requirement) => {
    const { field } = requirement;
    if (!known.includes(field)) {
      throw new RegattaError('BadRequest', `field label not supported: ${field}; use ${known.join(', ')}`);
    }
    return field === 'source' ? { ...requirement, field: 'source.component' } : requirement;
  });
}

export function selectorsOf(kind: Kind, params: URLSearchParams): Required<Pick<Query, 'labels' | 'fields'>> {
  return {
    labels: parseLabelSelector(params.get('labelSelector') ?? ''),
    fields: fieldsOf(kind, params.get('fieldSelector') ?? ''),
  };
}
