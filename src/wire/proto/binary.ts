import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { messageOf, RegattaError } from '../../domain/errors.ts';

export const toProtoBinary = <D extends DescMessage>(schema: D, message: MessageInitShape<D>): Uint8Array =>
  toBinary(schema, create(schema, message));

export function fromProtoBinary<D extends DescMessage>(schema: D, bytes: Buffer): MessageShape<D> {
  try {
    return fromBinary(schema, bytes);
  } catch (error) {
    throw new RegattaError('BadRequest', `the message is not a valid ${schema.name}: ${messageOf(error)}`);
  }
}
