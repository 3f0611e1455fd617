import { writeFileSync } from 'node:fs';
import { parseDocument, stringify } from 'yaml';
import * as z from 'zod';

const NAME = 'belay-sandbox';

export interface ApiCredentials {
  server: string;
  /** PEM. */
  ca: string;
  token: string;
}

/** Writes a kubeconfig that names no other file, and returns its path. */
export function writeKubeconfig(path: string, { server, ca, token }: ApiCredentials): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: NAME, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name: NAME, user: { token } }],
    contexts: [{ name: NAME, context: { cluster: NAME, user: NAME } }],
    'current-context': NAME,
  };
  writeFileSync(path, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
  return path;
}

const onlyOurs = z.tuple([z.object({ name: z.literal(NAME) })]);
const ourKubeconfig = z.object({ clusters: onlyOurs, users: onlyOurs });

/** Whether it holds a sandbox's cluster and user and no other, also after kubectl has rewritten it. */
export function isSandboxKubeconfig(text: string): boolean {
  return ourKubeconfig.safeParse(parseDocument(text, { logLevel: 'silent' }).toJS()).success;
}
