import type { Client } from '@belay/k8s';

/** The clients that reach one Helm release. */
export interface ReleaseClients {
  /** Acts as the release's identity. Everything that is changed is changed through it. */
  client: Client;
  /** Reads Helm's storage. In the local cluster it is Belay itself, so that a tenant's missing permission hides nothing. */
  storage: Client;
}
