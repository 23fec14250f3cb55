// One allocation, whichever protocol brought it.
import type { IncomingHttpHeaders } from 'node:http';
import type { AllocationRequest } from '../../gen/proto/allocation/allocation_pb.ts';
import type { Allocator, Caller } from '../../ports/allocator.ts';
import { Code, GrpcError } from '../../wire/grpc/status.ts';
import { afterPendingHangUps } from '../../wire/hang-ups.ts';
import { toWarningHeaders } from '../../wire/warning.ts';
import { fromRequestMessage, type Response, toResponseMessage } from './messages.ts';

export interface Exchange {
  readonly headers: IncomingHttpHeaders;
  readonly caller: Caller;
  /** The header goes out with a failure, too. */
  setHeader(name: string, value: string | string[]): void;
}

export type Allocate = (message: AllocationRequest, exchange: Exchange, warning?: string) => Promise<Response>;

/** What "nothing matches" may be reported as, by its HTTP status. */
export const UNALLOCATED_CODES: Readonly<Record<number, Code>> = {
  200: Code.Ok,
  400: Code.InvalidArgument,
  401: Code.Unauthenticated,
  403: Code.PermissionDenied,
  404: Code.NotFound,
  409: Code.AlreadyExists,
  429: Code.ResourceExhausted,
  499: Code.Cancelled,
  500: Code.Internal,
  501: Code.Unimplemented,
  503: Code.Unavailable,
  504: Code.DeadlineExceeded,
};

export const allocateWith =
  (allocator: Allocator, unallocatedCode: Code): Allocate =>
  async (message, exchange, warning) => {
    const request = fromRequestMessage(message, exchange.headers['idempotency-key']);
    // Agones takes a key for a mere annotation. This tells a forwarding cluster that a retry here is safe.
    if (request.idempotencyKey) exchange.setHeader('regatta-idempotency', 'honoured');

    await afterPendingHangUps(exchange.headers);
    const outcome = await allocator.allocate(request, exchange.caller);
    if (outcome.is === 'Contention') throw new GrpcError(Code.Aborted, outcome.why);
    if (outcome.is === 'UnAllocated' && unallocatedCode !== Code.Ok) throw new GrpcError(unallocatedCode, outcome.why);

    const warnings = (outcome.is === 'Allocated' ? outcome.warnings : [outcome.why]).concat(warning ?? []);
    if (warnings.length > 0) exchange.setHeader('warning', toWarningHeaders(warnings));
    return outcome.is === 'Allocated' ? toResponseMessage(outcome.server) : {};
  };
