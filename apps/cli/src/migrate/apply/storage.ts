import type { Release } from '@belay/api';
import type { Tenancy } from '@belay/releases';
import { observe, type Stored } from '../../diff/observe';
import { tenancyOf } from '../../cluster';
import type { MoveContext } from './move';

/** The deployer's own setting where its Lease can be read, and otherwise the user's environment. */
export function trustedNamespaces({ belay }: MoveContext): string | undefined {
  return belay?.replicas.find(({ app }) => app === 'deployer')?.trustedNamespaces;
}

export function belayNamespaceOf({ belay, options }: MoveContext): string {
  return belay?.namespace ?? options.belayNamespace;
}

export function tenancyIn(context: MoveContext): Tenancy {
  return tenancyOf(belayNamespaceOf(context), trustedNamespaces(context));
}

/** Runs `work` with the Release's cluster, and what is stored in its target namespace. */
export async function withStored<T>(
  context: MoveContext,
  release: Release,
  work: (stored: Stored) => Promise<T>,
): Promise<T> {
  const { client } = context.session;
  const stored = await observe(client, client, release, tenancyIn(context));
  try {
    return await work(stored);
  } finally {
    if (stored.claim.access.kubeConfig) stored.cluster.client.connection.close();
  }
}
