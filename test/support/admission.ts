import { admit } from '../../src/domain/admission/admit.ts';

export const admitted = (kind, object, options = {}) =>
  admit(kind, object, { nowMs: Date.UTC(2030, 0, 1), portRanges: { default: { min: 7000, max: 8000 } }, ...options });

/** The `Invalid` error that the action throws, if any. */
export function refusalOf(action) {
  try {
    action();
  } catch (error) {
    if (error.reason !== 'Invalid') throw error;
    return error;
  }
}

/** Each cause of the refusal, as `Required spec.replicas`. None if the action succeeds. */
export const faultsOf = (action) =>
  refusalOf(action)?.details.causes.map(({ reason, field }) => `${reason.replace('FieldValue', '')} ${field}`) ?? [];
