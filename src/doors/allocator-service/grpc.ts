import { RegattaError } from '../../domain/errors.ts';
import { AllocationRequestSchema, AllocationService } from '../../gen/proto/allocation/allocation_pb.ts';
import { type Route, unary } from '../../wire/grpc/routes.ts';
import { findUnknownField } from '../../wire/proto/from-binary.ts';
import type { Allocate } from './allocate.ts';

const { field, fields } = AllocationRequestSchema;
const SELECTING = [
  field.gameServerSelectors,
  field.preferredGameServerSelectors,
  field.requiredGameServerSelector,
  field.multiClusterSetting,
];
const OTHERS = fields.filter((each) => !SELECTING.includes(each));

/** A newer client may send fields that we do not know. Ignoring one in a selector would hand out a wrong server. */
export const allocateRoute = (allocate: Allocate): Route =>
  unary(AllocationService.method.allocate, (message, call) => {
    const widening = findUnknownField(message, SELECTING);
    if (widening) {
      const problem = `field number ${widening.number} is not known here, and to ignore it would widen the selector`;
      throw new RegattaError('BadRequest', `${widening.path}: ${problem}`);
    }
    const number = message.$unknown?.[0]?.no;
    const ignored = number ? { path: 'the request', number } : findUnknownField(message, OTHERS);
    return allocate(message, call, ignored && `unknown field number ${ignored.number} of ${ignored.path} was ignored`);
  });
