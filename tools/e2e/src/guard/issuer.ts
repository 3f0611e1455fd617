// @peculiar/x509 needs it before it loads.
import 'reflect-metadata';
import { KeyObject, randomUUID, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** A new authority and a certificate that it has signed for an IP address, as PEM. An intermediate's root is dropped. */
export async function issueChain(
  address: string,
  { intermediate = false } = {},
): Promise<{ ca: string; cert: string; key: string }> {
  const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  const [authorityKeys, keys] = [await newKeys(), await newKeys()];
  const terms = { signingAlgorithm, notBefore: new Date(Date.now() - 60_000) };
  const subject = `CN=${randomUUID()}`;
  const ca = await x509.X509CertificateGenerator.create({
    ...terms,
    subject,
    issuer: intermediate ? `CN=${randomUUID()}` : subject,
    publicKey: authorityKeys.publicKey,
    signingKey: (intermediate ? await newKeys() : authorityKeys).privateKey,
    extensions: [new x509.BasicConstraintsExtension(true, undefined, true)],
  });
  const cert = await x509.X509CertificateGenerator.create({
    ...terms,
    subject: 'CN=guard',
    issuer: ca.subject,
    publicKey: keys.publicKey,
    signingKey: authorityKeys.privateKey,
    extensions: [new x509.SubjectAlternativeNameExtension([{ type: 'ip', value: address }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { ca: `${ca.toString('pem')}\n`, cert: `${cert.toString('pem')}\n`, key };
}
