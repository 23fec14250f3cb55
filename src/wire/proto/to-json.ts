// The library's JSON leaves out a message that is not set; Agones's clients expect `null` there.
import { type DescField, type DescMessage, type MessageInitShape, ScalarType } from '@bufbuild/protobuf';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';

type Fields = Readonly<Record<string, unknown>>;

function toScalar(type: ScalarType, value: unknown): unknown {
  if (type === ScalarType.STRING) return value ?? '';
  if (type === ScalarType.BOOL) return value ?? false;
  return type === ScalarType.INT64 || type === ScalarType.UINT64 ? String(value ?? 0) : (value ?? 0);
}

function toValue(field: DescField, value: unknown): unknown {
  if (field.scalar !== undefined) return toScalar(field.scalar, value);
  if (field.enum) return field.enum.value[Number(value ?? 0)]?.name;
  if (value === undefined) return null;
  if (isWrapperDesc(field.message)) return toScalar(field.message.fields[0].scalar, value);
  return toObject(field.message, value as Fields);
}

function toField(field: DescField, value: unknown): unknown {
  if (field.fieldKind === 'list') return ((value ?? []) as unknown[]).map((item) => toValue(field, item));
  if (field.fieldKind !== 'map') return toValue(field, value);
  if (field.scalar === ScalarType.STRING) return value ?? {};
  return Object.fromEntries(Object.entries(value ?? {}).map(([key, item]) => [key, toValue(field, item)]));
}

function toObject(schema: DescMessage, message: Fields): object {
  const json: Record<string, unknown> = {};
  for (const field of schema.fields) json[field.name] = toField(field, message[field.localName]);
  return json;
}

/** A value for `JSON.stringify`: every field, under its name in the proto, with 64-bit integers as strings. */
export const toProtoJson = <D extends DescMessage>(schema: D, message: MessageInitShape<D>): object =>
  toObject(schema, message as Fields);
