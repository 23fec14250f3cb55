import { X509Certificate } from 'node:crypto';
import type { FieldCause } from '../errors.ts';
import { invalidUnquoted } from './causes.ts';

function holdsCertificate(pem: string): boolean {
  try {
    return new X509Certificate(pem).raw.length > 0;
  } catch {
    return false;
  }
}

export const checkCaBundle = (base64: string | null | undefined, field: string): FieldCause[] =>
  !base64 || holdsCertificate(Buffer.from(base64, 'base64').toString())
    ? []
    : [invalidUnquoted(field, 'must be a PEM certificate, encoded as base64')];
