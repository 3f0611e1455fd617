import { nkeys } from 'nats';

interface KeyPair {
  getPublicKey(): string;
  getSeed(): Uint8Array;
  sign(input: Uint8Array): Uint8Array;
}

const keys = nkeys as Record<'createOperator' | 'createAccount' | 'createUser', () => KeyPair>;

function issue(issuer: KeyPair, subject: KeyPair, nats: object): string {
  const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...nats, version: 2 } };
  const signed = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

/** A server's configuration that trusts a new operator, and the .creds file of a user in its one account. */
export function newOperator(): { config: string; creds: string } {
  const [operator, account, user] = [keys.createOperator(), keys.createAccount(), keys.createUser()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accountJwt = issue(operator, account, { type: 'account', limits: { ...unlimited, conn: -1 } });
  const block = (name: string, text: string): string => `-----BEGIN ${name}-----\n${text}\n------END ${name}------`;
  return {
    config: [
      `operator: "${issue(operator, operator, { type: 'operator' })}"`,
      'resolver: MEMORY',
      `resolver_preload: { ${account.getPublicKey()}: "${accountJwt}" }`,
    ].join('\n'),
    creds: [
      block('NATS USER JWT', issue(account, user, { type: 'user', ...unlimited })),
      block('USER NKEY SEED', Buffer.from(user.getSeed()).toString()),
    ].join('\n\n'),
  };
}
