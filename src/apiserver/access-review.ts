// SelfSubjectAccessReview: a client asks whether it may do something, without doing it.
import type { IncomingMessage, ServerResponse } from 'node:http';
import * as z from 'zod';
import { RegattaError } from '../domain/errors.ts';
import { parseJson, readBody } from '../wire/body.ts';
import { mayDo } from './access.ts';
import type { User } from './credentials.ts';
import { sendJson } from './reply.ts';
import { RESOURCES } from './resources.ts';

export const ACCESS_REVIEW_PATH = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';

const MAX_BODY_BYTES = 16 * 1024;

const text = z.string().default('');
const attributes = z.object({
  verb: text,
  group: text,
  resource: text,
  subresource: text,
  namespace: text,
  name: text,
});
const review = z.object({ spec: z.object({ resourceAttributes: attributes }) });

function isAllowed(user: User, asked: z.infer<typeof attributes>): boolean {
  const served = RESOURCES.find(
    ({ kind, subresource = '' }) =>
      kind.group === asked.group && kind.plural === asked.resource && subresource === asked.subresource,
  );
  const verb = served?.verbs.find((each) => each === asked.verb);
  if (!served || !verb) return false;
  const { kind, subresource } = served;
  return mayDo(user, { verb, kind, subresource, namespace: asked.namespace || undefined, name: asked.name });
}

export async function serveAccessReview(user: User, request: IncomingMessage, response: ServerResponse) {
  const { data, error } = review.safeParse(parseJson(await readBody(request, MAX_BODY_BYTES)));
  if (error) throw new RegattaError('BadRequest', z.prettifyError(error));
  const status = { allowed: isAllowed(user, data.spec.resourceAttributes) };
  sendJson(response, 201, { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', ...data, status });
}
