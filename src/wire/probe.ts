// Kubernetes's network probes, over whatever connection leads to the container.
import { once } from 'node:events';
import { request } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import type { Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { codeOf, messageOf } from '../domain/errors.ts';
import type { Handler } from '../domain/pod/probe.ts';
import { Health, HealthCheckResponse_ServingStatus as Serving } from '../gen/proto/grpc/health_pb.ts';
import { callUnary } from './grpc/client.ts';
import { fromProtoBinary } from './proto/from-binary.ts';
import { toProtoBinary } from './proto/to-binary.ts';

const HEALTH_CHECK = `/${Health.typeName}/${Health.method.check.name}`;

async function httpFault(socket: Socket, action: NonNullable<Handler['httpGet']>, signal: AbortSignal) {
  const { path = '/', scheme, httpHeaders = [] } = action;
  const call = request({
    // As the kubelet does, it takes any certificate: the connection cannot lead anywhere else.
    createConnection: () => (scheme === 'HTTPS' ? connectTls({ socket, rejectUnauthorized: false }) : socket),
    path: path.startsWith('/') ? path : `/${path}`,
    headers: { 'user-agent': 'kube-probe', ...Object.fromEntries(httpHeaders.map(({ name, value }) => [name, value])) },
    signal,
  });
  const [{ statusCode }] = await once(call.on('error', () => {}).end(), 'response');
  return statusCode < 400 ? undefined : `GET ${path} answered ${statusCode}`;
}

async function grpcFault(socket: Socket, service: string | undefined, timeoutMs: number, signal: AbortSignal) {
  const session = connectHttp2('http://localhost', { createConnection: () => socket }).on('error', () => {});
  const { input, output } = Health.method.check;
  const result = await callUnary(session, HEALTH_CHECK, toProtoBinary(input, { service }), { timeoutMs, signal });
  session.destroy();
  if (result.is !== 'answered') return result.why;
  if (!result.body) return `the health check failed: ${result.message || `code ${result.code}`}`;
  const { status } = fromProtoBinary(output, result.body);
  return status === Serving.SERVING ? undefined : `the health check answered ${Serving[status]}`;
}

/** Why the probe failed, if it did. The socket is connected to the probe's port, and is closed afterwards. */
export async function probeFault(socket: Socket, handler: Handler, timeoutMs: number): Promise<string | undefined> {
  const signal = AbortSignal.timeout(timeoutMs);
  socket.on('error', () => {});
  try {
    if (handler.httpGet) return await httpFault(socket, handler.httpGet, signal);
    if (handler.grpc) return await grpcFault(socket, handler.grpc.service, timeoutMs, signal);
  } catch (error) {
    return codeOf(error) === 'ABORT_ERR' ? `no answer within ${timeoutMs / 1000} s` : messageOf(error);
  } finally {
    socket.destroy();
  }
}
