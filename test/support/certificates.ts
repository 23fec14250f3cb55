// Certificates as other tools make them, faults included.
import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

const HOUR_MS = 3_600_000;
const EC = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
export const RSA_SHA1 = {
  name: 'RSASSA-PKCS1-v1_5',
  modulusLength: 2048,
  publicExponent: new Uint8Array([1, 0, 1]),
  hash: 'SHA-1',
};

/** Self-signed unless an issuer is given. With no name it is like one from Helm's `genCA ""`. */
export async function aCertificate({
  name = '',
  issuer = undefined,
  isCa = !issuer,
  usages = ['serverAuth', 'clientAuth'],
  validHours = [-1, 1],
  algorithm = EC,
} = {}) {
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const subject = name ? `CN=${name}` : '';
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer?.subject ?? subject,
    publicKey: keys.publicKey,
    signingKey: issuer?.signingKey ?? keys.privateKey,
    notBefore: new Date(Date.now() + validHours[0] * HOUR_MS),
    notAfter: new Date(Date.now() + validHours[1] * HOUR_MS),
    extensions: [
      new x509.BasicConstraintsExtension(isCa, undefined, true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => x509.ExtendedKeyUsage[usage])),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ...(name ? [new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: name }])] : []),
    ],
  });
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
    subject,
    signingKey: keys.privateKey,
  };
}
