// What a sidecar may write on its GameServer. The chart's templates/game-tokens.yaml says the same to Kubernetes.
import { FAILURE_ANNOTATION, LAST_ALLOCATED_ANNOTATION, RECEIPTS_ANNOTATION } from '../objects/well-known.ts';

const SDK_PREFIX = 'agones.dev/sdk-';
const SIDECAR_PREFIX = 'regatta.dev/sdk-';
const USERS_OWN = `${SIDECAR_PREFIX}allowed-origins`;

export const maySidecarLabel = (key: string): boolean => key.startsWith(SDK_PREFIX);

/** A game that allocates itself voids the receipts of its last match, but writes none. */
export function maySidecarAnnotate(key: string, value: string | undefined): boolean {
  if (key === RECEIPTS_ANNOTATION) return !value;
  if (key.startsWith(SIDECAR_PREFIX)) return key !== USERS_OWN;
  return key.startsWith(SDK_PREFIX) || key === LAST_ALLOCATED_ANNOTATION || key === FAILURE_ANNOTATION;
}
