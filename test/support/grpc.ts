// Calls through @grpc/grpc-js, so that our server meets a client that shares none of its code.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Client, type ClientUnaryCall, credentials, Metadata } from '@grpc/grpc-js';

/** The first three arguments of grpc-js's `make…Request` methods. */
export const wireOf = (method) =>
  [
    `/${method.parent.typeName}/${method.name}`,
    (init) => (Buffer.isBuffer(init) ? init : Buffer.from(toBinary(method.input, create(method.input, init)))),
    (bytes) => fromBinary(method.output, bytes),
  ] as const;

/** Each client has a connection of its own. Without `tls` it speaks clear text. */
export function grpcClient(port: number, tls?: { ca; cert?; key? }, options = {}) {
  const bytes = (pem) => (pem ? Buffer.from(pem) : null);
  const channel = tls
    ? credentials.createSsl(bytes(tls.ca), bytes(tls.key), bytes(tls.cert))
    : credentials.createInsecure();
  return new Client(`127.0.0.1:${port}`, channel, {
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    ...(tls && { 'grpc.ssl_target_name_override': 'localhost' }),
    ...options,
  });
}

/** Resolves, never rejects, with `{code, details, response, headers}`. A failure's headers come as trailers. */
export function callUnary(client: Client, method, request, { headers = {}, ...options } = {}) {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  const result = { response: undefined, headers: {} };
  let call: ClientUnaryCall;
  const done = new Promise((resolve) => {
    call = client
      .makeUnaryRequest(...wireOf(method), request, metadata, options, (_error, response) => {
        result.response = response;
      })
      .on('metadata', (received) => Object.assign(result.headers, received.toJSON()))
      .on('status', ({ code, details, metadata: trailers }) => {
        Object.assign(result.headers, trailers.toJSON());
        resolve({ code, details, ...result });
      });
  });
  return Object.assign(done, { cancel: () => call.cancel() });
}
