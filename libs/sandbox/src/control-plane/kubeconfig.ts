import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';

/** Opens every kubeconfig written here, so that one can be told from a person's own. */
export const KUBECONFIG_MARK = "# Written by Belay's sandbox.\n";

const NAME = 'belay-sandbox';

export interface Access {
  server: string;
  /** PEM. */
  ca: string;
  token: string;
}

/** Writes a kubeconfig that names no other file, and returns its path. */
export function writeKubeconfig(path: string, { server, ca, token }: Access): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: NAME, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name: NAME, user: { token } }],
    contexts: [{ name: NAME, context: { cluster: NAME, user: NAME } }],
    'current-context': NAME,
  };
  writeFileSync(path, KUBECONFIG_MARK + stringify(config, { lineWidth: 0 }), { mode: 0o600 });
  return path;
}
