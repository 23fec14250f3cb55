// The library's descriptors have a different shape for each kind of field, which makes every look at one slow.
import { type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { isWrapperDesc } from '@bufbuild/protobuf/wkt';
import { obtain } from '../../domain/helpers/maps.ts';

/** What the binary codecs need to know of a field. */
export interface Slot {
  readonly number: number;
  readonly localName: string;
  /** For messages: `AllocationRequest.namespace`. */
  readonly fullName: string;
  readonly kind: DescField['fieldKind'];
  readonly oneof: string | undefined;
  /** Of its values, unless they are messages. An enum is an int32. */
  readonly scalar: ScalarType;
  readonly message: Layout | undefined;
}

export interface Layout {
  readonly schema: DescMessage;
  /** It stands for its one field's value. */
  readonly isWrapper: boolean;
  readonly slots: readonly Slot[];
  readonly byNumber: ReadonlyMap<number, Slot>;
}

const toSlot = ({ number, localName, parent, name, fieldKind, oneof, scalar, message }: DescField): Slot => ({
  number,
  localName,
  fullName: `${parent.name}.${name}`,
  kind: fieldKind,
  oneof: oneof?.localName,
  scalar: scalar ?? ScalarType.INT32,
  message: message && layoutOf(message),
});

const layouts = new Map<DescMessage, Layout>();

/** For our own protos, in which no message contains itself. */
export const layoutOf = (schema: DescMessage): Layout =>
  obtain(layouts, schema, () => {
    const slots = schema.fields.map(toSlot);
    const byNumber = new Map(slots.map((slot) => [slot.number, slot]));
    return { schema, isWrapper: isWrapperDesc(schema), slots, byNumber };
  });
