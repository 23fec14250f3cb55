// Finds the SDK call that a REST request is for, and builds that call's request.
import type { Message } from '@bufbuild/protobuf';
import { RegattaError } from '../domain/errors.ts';
import { SDK as Beta } from '../gen/proto/sdk/beta_pb.ts';
import { Code, GrpcError } from '../wire/grpc/status.ts';
import { fromProtoJson } from '../wire/proto/from-json.ts';
import type { UnaryCall } from './service.ts';

export type PathValues = Readonly<Record<string, string>>;

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new RegattaError('BadRequest', `${JSON.stringify(text)} in the path is not valid percent-encoding`);
  }
}

/** Takes routes such as `GET /lists/{name}`. What it returns throws if none matches. */
export function router<T>(routes: readonly (readonly [route: string, target: T])[]) {
  const table = routes.map(([route, target]) => {
    const [verb, template = ''] = route.split(' ');
    return { verb, pattern: new RegExp(`^${template.replace(/\{(\w+)}/, '(?<$1>[^/]+)')}$`), target };
  });
  return (method: string, path: string): { target: T; values: PathValues } => {
    const found = table.find(({ verb, pattern }) => verb === method && pattern.test(path));
    if (found) {
      const values = Object.entries(found.pattern.exec(path)?.groups ?? {});
      return { target: found.target, values: Object.fromEntries(values.map(([name, text]) => [name, decode(text)])) };
    }
    const verbs = table.filter(({ pattern }) => pattern.test(path)).map(({ verb }) => verb);
    if (verbs.length === 0) throw new GrpcError(Code.NotFound, `Not Found: ${path}`);
    throw new GrpcError(Code.Unimplemented, `Method Not Allowed: ${path} takes ${verbs.join(' or ')}`);
  };
}

export function toRequest({ method }: UnaryCall, body: unknown, values: PathValues, query: URLSearchParams): Message {
  if (typeof body !== 'object' || Array.isArray(body)) {
    throw new RegattaError('BadRequest', 'the body must be a JSON object');
  }
  const fields = { ...body, ...values };
  // The body of these two is the inner message.
  if (method.input === Beta.method.updateCounter.input) {
    return fromProtoJson(method.input, { counterUpdateRequest: fields });
  }
  if (method.input === Beta.method.updateList.input) {
    const given = [...query.getAll('update_mask'), ...query.getAll('updateMask')].flatMap((mask) => mask.split(','));
    const paths = given.length > 0 ? given : Object.keys(body ?? {});
    return fromProtoJson(method.input, { list: fields, update_mask: { paths } });
  }
  return fromProtoJson(method.input, fields);
}
