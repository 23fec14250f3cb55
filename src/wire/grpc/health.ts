import { Health, HealthCheckResponse_ServingStatus as Serving } from '../../gen/proto/grpc/health_pb.ts';
import { type Route, serverStream, unary } from './routes.ts';
import { Code, GrpcError } from './status.ts';

export interface HealthService {
  readonly routes: readonly Route[];
  reportNotServing(): void;
  /** A watch never ends by itself, and would hold up a drain. */
  endWatches(): void;
}

/** gRPC's standard health check, for the server as a whole and for each service named. */
export function healthService(services: readonly string[]): HealthService {
  const watches = new Set<{ tell(): void; end(): void }>();
  let status = Serving.SERVING;
  const isKnown = (service: string) => service === '' || services.includes(service);

  return {
    routes: [
      unary(Health.method.check, ({ service }) => {
        if (!isKnown(service)) throw new GrpcError(Code.NotFound, 'unknown service');
        return { status };
      }),
      serverStream(Health.method.watch, ({ service }, send, call) => {
        const watch = {
          tell: () => send({ status: isKnown(service) ? status : Serving.SERVICE_UNKNOWN }),
          end: () => call.fail(new GrpcError(Code.Unavailable, 'the server is stopping')),
        };
        watches.add(watch);
        watch.tell();
        return () => watches.delete(watch);
      }),
    ],
    reportNotServing() {
      if (status === Serving.NOT_SERVING) return;
      status = Serving.NOT_SERVING;
      for (const watch of watches) watch.tell();
    },
    endWatches() {
      for (const watch of watches) watch.end();
    },
  };
}
