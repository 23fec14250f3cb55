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

const NOTICE_MS = 30 * 24 * 3_600_000;

export function readCertificates(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [])
    .filter(holdsCertificate)
    .map((each) => new X509Certificate(each));
}

/**
 * The first of these certificates that has expired, or will within 30 days. A short-lived one is meant to be renewed
 * late, so it counts only in the last quarter of its life. One that a bundle keeps beside its renewal does not count.
 */
export function expiryOf(pem: string, nowMs: number): { subject: string; atMs: number } | undefined {
  const all = readCertificates(pem).map(({ subject, validFrom, validTo }) => {
    const atMs = Date.parse(validTo);
    return { subject, atMs, isDue: atMs - nowMs < Math.min(NOTICE_MS, (atMs - Date.parse(validFrom)) / 4) };
  });
  const renewed = new Set(all.filter(({ isDue }) => !isDue).map(({ subject }) => subject));
  return all.find(({ subject }) => !renewed.has(subject));
}
