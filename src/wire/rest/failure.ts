// How the REST mirror of a gRPC service reports a failure.
import { Code, type Status } from '../grpc/status.ts';

const HTTP_STATUS = {
  [Code.Ok]: 200,
  [Code.Cancelled]: 499,
  [Code.Unknown]: 500,
  [Code.InvalidArgument]: 400,
  [Code.DeadlineExceeded]: 504,
  [Code.NotFound]: 404,
  [Code.AlreadyExists]: 409,
  [Code.PermissionDenied]: 403,
  [Code.ResourceExhausted]: 429,
  [Code.FailedPrecondition]: 400,
  [Code.Aborted]: 409,
  [Code.OutOfRange]: 400,
  [Code.Unimplemented]: 501,
  [Code.Internal]: 500,
  [Code.Unavailable]: 503,
  [Code.DataLoss]: 500,
  [Code.Unauthenticated]: 401,
} satisfies Record<Code, number>;

export const httpStatusOf = (code: Code): number => HTTP_STATUS[code];

export const toErrorBody = ({ code, message }: Status) => ({ code, message, details: [] });
