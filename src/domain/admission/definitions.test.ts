import { expect, test } from 'vitest';
import { CUSTOM_KINDS, DEFINED_KINDS, FLEETS, GAME_SERVERS } from '../kinds.ts';
import { openApiSchemaOf, printerColumnsOf, scalePathsOf, selectableFieldsOf } from './definitions.ts';

const nodesOf = (schema) => [
  schema,
  ...[...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties]
    .filter(Boolean)
    .flatMap(nodesOf),
];

const schemaAt = (kind, path) =>
  path.match(/\w+/g).reduce((schema, step) => schema?.items ?? schema?.properties?.[step], openApiSchemaOf(kind));

const KEYWORDS =
  /^(description|type|format|properties|additionalProperties|items|required|default|enum|pattern|anyOf|(min|max)(imum|Length|Items|Properties)|x-kubernetes-.*)$/;

test.each(CUSTOM_KINDS)('the schema of $kind is structural', (kind) => {
  for (const node of nodesOf(openApiSchemaOf(kind))) {
    expect(node.type ?? node['x-kubernetes-int-or-string']).toBeTruthy();
    expect(Object.keys(node).filter((keyword) => !KEYWORDS.test(keyword))).toEqual([]);
    expect(node.properties && node.additionalProperties).toBeUndefined();
  }
});

test.each(CUSTOM_KINDS)('the columns, scale and selectable fields of $kind are in its schema', (kind) => {
  const columns = printerColumnsOf(kind).map(({ jsonPath }) => jsonPath);
  const paths = [...columns, ...Object.values(scalePathsOf(kind) ?? {}), ...selectableFieldsOf(kind)];
  expect(paths.filter((path) => !schemaAt(kind, path))).toEqual(['.metadata.creationTimestamp']);
});

test.each([
  [GAME_SERVERS, 'spec.template'],
  [FLEETS, 'spec.template.spec.template'],
])('the Pod is not spelt out: %#', (kind, path) =>
  expect(schemaAt(kind, path)).toEqual({
    description: expect.stringContaining('Pod'),
    type: 'object',
    'x-kubernetes-preserve-unknown-fields': true,
  }),
);

test('counters and lists keep their defaults and bounds', () => {
  expect(schemaAt(GAME_SERVERS, 'status.lists')).toMatchObject({
    maxProperties: 1000,
    additionalProperties: {
      default: {},
      properties: { capacity: { default: 1000, maximum: 1000 }, values: { maxItems: 1000 } },
    },
  });
});

test.each(DEFINED_KINDS)('$kind and each of its fields have a description, in descriptions.ts', (kind) => {
  const { description, properties } = openApiSchemaOf(kind);
  const { apiVersion: _, kind: __, metadata: ___, ...own } = properties;
  const fields = nodesOf({ properties: own }).flatMap((node) => Object.entries(node.properties ?? {}));
  expect(description).toBeDefined();
  expect(fields.filter(([, field]) => !field.description).map(([name]) => name)).toEqual([]);
});
