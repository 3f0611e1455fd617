import type { Notification } from '@belay/api';
import { isHttp } from '@belay/charts';
import { formatKey, Secrets, type Client } from '@belay/k8s';

/** Both fields are credentials: a webhook's URL is all that it takes to post to it. */
export interface Receiver {
  address: URL;
  token?: string;
}

export type ReceiverRead = { secretVersion: string } & ({ receiver: Receiver } | { problem: string });

/** The Secret is read for each delivery, so a change takes effect at once and the app needs no watch on Secrets. */
export async function readReceiver(
  client: Client,
  { metadata, spec }: Notification,
  signal: AbortSignal,
): Promise<ReceiverRead> {
  const key = { namespace: metadata.namespace, name: spec.secretRef.name };
  const secret = await client.get(Secrets, key, { signal });
  const secretVersion = secret?.metadata.resourceVersion ?? '';
  const invalid = (problem: string): ReceiverRead => ({
    secretVersion,
    problem: `Secret ${formatKey(key)} ${problem}`,
  });
  if (!secret) return invalid('does not exist. Create it, with the key address.');

  // A value that was read from a file ends with a newline.
  const valueOf = (name: string): string =>
    Buffer.from(secret.data?.[name] ?? '', 'base64')
      .toString()
      .trim();
  const [address, token] = [URL.parse(valueOf('address')), valueOf('token')];
  if (!address || !isHttp(address)) return invalid('has no http:// or https:// URL under the key address.');
  if (!/^[!-~]*$/.test(token)) return invalid('has a token with a space, or with a character outside ASCII.');
  return { secretVersion, receiver: { address, token: token || undefined } };
}
