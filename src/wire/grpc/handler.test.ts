import { once } from 'node:events';
import { connect } from 'node:http2';
import { compressionAlgorithms } from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { callUnary, grpcClient, wireOf } from '../../../test/support/grpc.ts';
import { RegattaError } from '../../domain/errors.ts';
import { SDK as Beta } from '../../gen/proto/sdk/beta_pb.ts';
import { SDK } from '../../gen/proto/sdk/sdk_pb.ts';
import type { Caller } from '../../ports/allocator.ts';
import { listen } from '../listener.ts';
import { frame } from './framing.ts';
import { grpcHandler, MAX_REQUEST_BYTES, toTimeoutMs } from './handler.ts';
import { clientStream, serverStream, unary } from './routes.ts';
import { Code, GrpcError } from './status.ts';

const { getList } = Beta.method;
const { health, watchGameServer } = SDK.method;

async function serve(route, clientOptions = {}) {
  const logged = [];
  const log = { error: ({ err }) => logged.push(err.message) };
  const listener = await listen({ host: '127.0.0.1', port: 0, onStream: grpcHandler([route], log) });
  const client = grpcClient(listener.port, undefined, clientOptions);
  const session = connect(`http://127.0.0.1:${listener.port}`).on('error', () => {});
  onTestFinished(async () => {
    client.close();
    session.destroy();
    await listener.close();
  });
  const open = (headers = {}) =>
    session
      .request({ ':method': 'POST', ':path': wireOf(route.method)[0], 'content-type': 'application/grpc', ...headers })
      .on('error', () => {});
  return { client, listener, logged, open };
}

async function headersOf(stream) {
  const all = {};
  stream.on('response', (headers) => Object.assign(all, headers));
  stream.on('trailers', (headers) => Object.assign(all, headers));
  await once(stream.resume(), 'end');
  return all;
}

const echo = unary(getList, ({ name }) => ({ name }));
const failing = (error) => unary(getList, () => Promise.reject(error));
const gzip = { 'grpc.default_compression_algorithm': compressionAlgorithms.gzip };

describe('a unary call', () => {
  test('carries messages and headers both ways', async () => {
    const route = unary(getList, ({ name }, call) => {
      call.setHeader('seen', call.headers.asked);
      return { name, capacity: 2n ** 62n, values: ['⛵'] };
    });
    const { client } = await serve(route);
    expect(await callUnary(client, getList, { name: 'crew' }, { headers: { asked: 'yes' } })).toMatchObject({
      code: Code.Ok,
      response: { name: 'crew', capacity: 2n ** 62n, values: ['⛵'] },
      headers: { seen: ['yes'] },
    });
  });

  test.each([
    { rule: 'plain', options: {} },
    { rule: 'compressed', options: gzip },
  ])('takes a $rule message up to the limit, and refuses a larger one', async ({ options }) => {
    const { client } = await serve(echo, options);
    const name = 'x'.repeat(MAX_REQUEST_BYTES - 4);
    expect((await callUnary(client, getList, { name })).response.name).toBe(name);
    expect(await callUnary(client, getList, { name: `${name}x` })).toMatchObject({
      code: Code.InvalidArgument,
      details: `the message is larger than the limit of ${MAX_REQUEST_BYTES} bytes`,
    });
    expect((await callUnary(client, getList, { name: 'next' })).response.name).toBe('next');
  });

  test.each([
    { rule: 'a GrpcError keeps its code', error: new GrpcError(Code.Unknown, 'no'), code: Code.Unknown },
    { rule: 'overload is UNAVAILABLE', error: new RegattaError('TooManyRequests', 'busy'), code: Code.Unavailable },
    { rule: 'any text survives', error: new GrpcError(Code.Aborted, ' 100% ⛵\r\nx: y '), code: Code.Aborted },
  ])('fails: $rule', async ({ error, code }) => {
    const { client } = await serve(failing(error));
    expect(await callUnary(client, getList, {})).toMatchObject({ code, details: error.message });
  });

  test('cuts a long failure between characters', async () => {
    const { client } = await serve(failing(new GrpcError(Code.Aborted, 'a⛵'.repeat(9000))));
    expect((await callUnary(client, getList, {})).details).toMatch(/^(a⛵){300,500}a?\.\.\.$/);
  });

  test("logs a bug's text instead of sending it", async () => {
    const { client, logged } = await serve(failing(new TypeError('secret')));
    const { code, details } = await callUnary(client, getList, {});
    expect([code, details.includes('secret'), logged]).toEqual([Code.Internal, false, ['secret']]);
  });

  test.each(['cancels', 'runs out of time'])('tells the handler when the client %s', async (how) => {
    let caller: Caller;
    const route = unary(getList, (_request, call) => {
      caller = call.caller;
      return once(caller.signal, 'abort').then(() => ({}));
    });
    const { client, open } = await serve(route);
    const call = how === 'cancels' ? callUnary(client, getList, {}) : undefined;
    if (!call) open({ 'grpc-timeout': '500m' }).end(frame(Buffer.alloc(0)));
    await expect.poll(() => caller).toBeDefined();
    call?.cancel();
    await expect.poll(() => caller.signal.aborted && caller.hasLeft()).toBe(true);
  });

  const empty = frame(Buffer.alloc(0));
  test.each([
    { rule: 'an unknown method', headers: { ':path': '/a.B/C' }, body: empty, code: Code.Unimplemented },
    { rule: 'an unknown encoding', headers: { 'grpc-encoding': 'snappy' }, body: empty, code: Code.Unimplemented },
    { rule: 'a malformed timeout', headers: { 'grpc-timeout': 'soon' }, body: empty, code: Code.Internal },
    { rule: 'a deadline in the past', headers: { 'grpc-timeout': '1n' }, body: empty, code: Code.DeadlineExceeded },
    { rule: 'no message', body: Buffer.alloc(0), code: Code.Internal },
    { rule: 'two messages', body: Buffer.concat([empty, empty]), code: Code.Internal },
    { rule: 'half a message', body: Buffer.from([0, 0, 0, 0, 9, 1]), code: Code.Internal },
    { rule: 'a message that is not protobuf', body: frame(Buffer.from([10, 99])), code: Code.InvalidArgument },
  ])('never reaches the handler with $rule', async ({ headers, body, code }) => {
    const { open } = await serve(echo);
    expect(await headersOf(open(headers).end(body))).toMatchObject({ 'grpc-status': String(code) });
  });

  test('is refused over HTTP/1.1 or with another content type', async () => {
    const { open, listener } = await serve(echo);
    expect(await headersOf(open({ 'content-type': 'text/plain' }).end())).toMatchObject({ ':status': 415 });
    expect((await fetch(`http://127.0.0.1:${listener.port}/`)).status).toBe(505);
  });
});

describe('a stream', () => {
  test('from the client delivers each message as it comes', async () => {
    let count = 0;
    const { client } = await serve(clientStream(health, () => count++, {}));
    const stream = client.makeClientStreamRequest(...wireOf(health), () => {});
    for (let i = 0; i < 3; i++) stream.write({});
    await expect.poll(() => count).toBe(3);
    expect((await once(stream.end(), 'status'))[0].code).toBe(Code.Ok);
  });

  function watched() {
    const watchers = new Set();
    const route = serverStream(watchGameServer, (_request, send) => {
      watchers.add(send);
      send({ status: { state: 'first' } });
      return () => watchers.delete(send);
    });
    return { route, watchers };
  }

  test('from the server runs until the client cancels', async () => {
    const { route, watchers } = watched();
    const { client } = await serve(route);
    const states = [];
    const stream = client.makeServerStreamRequest(...wireOf(watchGameServer), {}).on('error', () => {});
    stream.on('data', ({ status }) => states.push(status.state));
    await expect.poll(() => watchers.size).toBe(1);
    for (const send of watchers) send({ status: { state: 'second' } });
    await expect.poll(() => states).toEqual(['first', 'second']);
    stream.cancel();
    await expect.poll(() => watchers.size).toBe(0);
  });

  test('from the server skips to the newest state for a client that lags', async () => {
    const { route, watchers } = watched();
    const { client } = await serve(route);
    const states = [];
    const stream = client.makeServerStreamRequest(...wireOf(watchGameServer), {}).on('error', () => {});
    stream.on('data', ({ status }) => states.push(status.state));
    await expect.poll(() => watchers.size).toBe(1);
    const [send] = watchers;
    for (let i = 1; i <= 1000; i++) send({ status: { state: `${i}`, address: 'x'.repeat(10_000) } });
    await expect.poll(() => states.at(-1)).toBe('1000');
    expect(states.length).toBeLessThan(20);
  });

  test('ends at its deadline even if the client does not end it', async () => {
    const { route, watchers } = watched();
    const { open } = await serve(route);
    const stream = open({ 'grpc-timeout': '100m' }).end(frame(Buffer.alloc(0)));
    expect(await headersOf(stream)).toMatchObject({ 'grpc-status': String(Code.DeadlineExceeded) });
    await expect.poll(() => watchers.size).toBe(0);
  });
});

test.each([
  [undefined, Infinity],
  ['2H', 7_200_000],
  ['3M', 180_000],
  ['4S', 4000],
  ['5m', 5],
  ['6000u', 6],
  ['7000000n', 7],
  ['123456789S', Number.NaN],
  ['-1S', Number.NaN],
])('grpc-timeout %s is %d ms', (header, ms) => expect(toTimeoutMs(header)).toBe(ms));
