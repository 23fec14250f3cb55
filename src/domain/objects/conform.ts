// Reads an object against a zod schema. Zod checks each scalar; the walk is ours because zod's own drops a `__proto__`
// key from a map, and knows nothing of Go's zero values or of Kubernetes's field paths.

import * as z from 'zod';
import type { FieldCause } from '../errors.ts';
import { forbidden, invalid, invalidUnquoted, MAX_CAUSES, notSupported, required, shortened } from './causes.ts';
import { type Fields, isFields } from './fields.ts';
import { closestName } from './suggest.ts';

type Schema = z.core.$ZodType;
type Rule<T> = (value: T, path: string) => readonly FieldCause[];

const rules = new WeakMap<Schema, Rule<never>>();

/** Adds a check that `conform` runs once the value has the right shape. Zod's methods return copies without it. */
export function withRule<S extends Schema>(schema: S, rule: Rule<z.output<S>>): S {
  rules.set(schema, rule);
  return schema;
}

const typeNameOf = (value: unknown): string =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;

/** Names the type and not the value, which may be a Secret's. */
function wrongType(path: string, value: unknown, expected: string): FieldCause {
  const hint = expected === 'string' && typeof value !== 'object' ? '; put it in quotes' : '';
  return invalid(path, typeNameOf(value), `must be of type ${expected === 'int' ? 'integer' : expected}${hint}`);
}

function toCause(issue: z.core.$ZodIssue, schema: Schema, value: unknown, path: string): FieldCause {
  if (issue.code === 'invalid_type') return wrongType(path, value, issue.expected);
  if (issue.code === 'invalid_value' && !schema._zod.def.error) return notSupported(path, value, issue.values);
  if (issue.code === 'invalid_format' && issue.format === 'base64') return invalidUnquoted(path, 'must be base64');
  const unit = typeof value === 'string' ? ' characters long' : '';
  if (issue.code === 'too_big') return invalid(path, value, `must be less than or equal to ${issue.maximum}${unit}`);
  if (issue.code === 'too_small') {
    return invalid(path, value, `must be greater than or equal to ${issue.minimum}${unit}`);
  }
  return invalid(path, value, issue.message);
}

/** Go writes `""` and `0` for what was never set. They mean that wherever they are not valid values. */
const isGoZero = (value: unknown, { code }: z.core.$ZodIssue): boolean =>
  code === 'too_small' ? !value : value === '' && (code === 'invalid_value' || code === 'invalid_format');

const definitionOf = (schema: Schema) => (schema as z.core.$ZodTypes)._zod.def;

class Reader {
  readonly causes: FieldCause[] = [];
  readonly #keepUnknownWithin: Schema | undefined;
  #keepsUnknown = false;

  constructor(keepUnknownWithin: Schema | undefined) {
    this.#keepUnknownWithin = keepUnknownWithin;
  }

  read(schema: Schema, value: unknown, path: string, isOptional = false): unknown {
    if (this.causes.length >= MAX_CAUSES) return undefined;
    const faultsBefore = this.causes.length;
    const keptUnknown = this.#keepsUnknown;
    this.#keepsUnknown ||= schema === this.#keepUnknownWithin;
    const result = this.#readShape(schema, value, path, isOptional);
    this.#keepsUnknown = keptUnknown;

    const rule = rules.get(schema);
    if (rule && result !== undefined && this.causes.length === faultsBefore) {
      this.causes.push(...rule(result as never, path).slice(0, MAX_CAUSES));
    }
    return result;
  }

  #refuse(cause: FieldCause): undefined {
    this.causes.push(cause);
  }

  #readShape(schema: Schema, value: unknown, path: string, isOptional: boolean): unknown {
    const definition = definitionOf(schema);
    switch (definition.type) {
      case 'optional':
      case 'nullable':
        return value == null ? undefined : this.read(definition.innerType, value, path, true);
      case 'default':
        return (
          (value == null ? undefined : this.read(definition.innerType, value, path, true)) ?? definition.defaultValue
        );
      case 'object':
        if (!isFields(value)) return this.#refuse(wrongType(path, value, 'object'));
        return this.#readFields(definition, value, path && `${path}.`);
      case 'record':
        if (!isFields(value)) return this.#refuse(wrongType(path, value, 'object'));
        return this.#readEntries(definition.valueType, value, path);
      case 'array':
        if (!Array.isArray(value)) return this.#refuse(wrongType(path, value, 'array'));
        return value.map((item, index) => this.read(definition.element, item, `${path}[${index}]`));
      default:
        return this.#readScalar(schema, value, path, isOptional);
    }
  }

  #readScalar(schema: Schema, value: unknown, path: string, isOptional: boolean): unknown {
    const { data, error } = z.safeParse(schema, value);
    const issue = error?.issues.at(-1);
    if (!issue) return data;
    return isOptional && isGoZero(value, issue) ? undefined : this.#refuse(toCause(issue, schema, value, path));
  }

  #readEntries(entrySchema: Schema, map: Fields, path: string): Fields {
    // In YAML, a key with nothing under it is null.
    const empty = definitionOf(entrySchema).type === 'object' ? {} : null;
    return Object.fromEntries(
      Object.entries(map).map(([key, entry]) => [
        key,
        this.read(entrySchema, entry ?? empty, `${path}[${shortened(key)}]`),
      ]),
    );
  }

  #readFields({ shape, catchall }: z.core.$ZodObjectDef, given: Fields, prefix: string): Fields {
    const fields: Fields = {};
    for (const name in shape) {
      const schema = shape[name] as Schema;
      const isAbsent = given[name] == null;
      if (isAbsent && definitionOf(schema).type === 'optional') continue;
      const value =
        isAbsent && definitionOf(schema).type !== 'default'
          ? this.#refuse(required(prefix + name))
          : this.read(schema, given[name], prefix + name);
      if (value !== undefined) fields[name] = value;
    }

    const unknown = Object.keys(given).filter((name) => !Object.hasOwn(shape, name));
    if (unknown.length === 0) return fields;
    if (this.#keepsUnknown || (catchall && definitionOf(catchall).type === 'unknown')) {
      return { ...fields, ...Object.fromEntries(unknown.map((name) => [name, given[name]])) };
    }
    for (const name of unknown.slice(0, MAX_CAUSES).map(shortened)) {
      const meant = closestName(name, Object.keys(shape));
      const help = meant ? `did you mean "${meant}"?` : `the fields here are ${Object.keys(shape).join(', ')}`;
      this.#refuse(forbidden(prefix + name, `unknown field; ${help}`));
    }
    return fields;
  }
}

export type Conformed<T> = { readonly value: T; readonly causes?: undefined } | { readonly causes: FieldCause[] };

/**
 * A copy of the input with the schema's defaults and without what is unset, or else its faults, in the schema's order.
 * Unknown fields are faults, except in a loose object and anywhere within `keepUnknownWithin`.
 */
export function conform<S extends Schema>(
  schema: S,
  input: unknown,
  path: string,
  keepUnknownWithin?: Schema,
): Conformed<z.output<S>> {
  const reader = new Reader(keepUnknownWithin);
  const value = reader.read(schema, input, path) as z.output<S>;
  return reader.causes.length > 0 ? { causes: reader.causes } : { value };
}
