import { MetadataPolicies } from '@belay/api';
import { anyKind, Cache, messageOf, type AnyObject, type Client, type Kind } from '@belay/k8s';
import { deploymentOf } from '../app';

const NAME = 'sandbox-metadata-policies';
const RBAC = 'rbac.authorization.k8s.io';

const rbac = (kind: string): Kind<AnyObject> => anyKind(`${RBAC}/v1`, kind, 'Cluster');

/**
 * Lets the guard watch every resource that a MetadataPolicy names, which it needs to report on them. In a real cluster
 * an administrator grants that in the chart's values, but the sandbox has no values to edit.
 */
export function grantWhatPoliciesName(
  client: Client,
  namespace: string,
  onProgress?: (line: string) => void,
): { stop(): Promise<void> } {
  const stopping = new AbortController();
  const { signal } = stopping;
  const policies = new Cache(client, MetadataPolicies);
  const metadata = { name: NAME };
  const options = { force: true, signal };

  async function grant(): Promise<void> {
    const named = policies.all().flatMap(({ spec }) => spec.resources);
    const rules = named.map(({ group, resource }) => ({
      apiGroups: [group],
      resources: [resource],
      verbs: ['list', 'watch'],
    }));
    const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: NAME };
    const subjects = [{ kind: 'ServiceAccount', namespace, name: deploymentOf('metadata-guard') }];
    await client.apply(rbac('ClusterRole'), { metadata, rules }, options);
    await client.apply(rbac('ClusterRoleBinding'), { metadata, roleRef, subjects }, options);
    if (named.length === 0) return;
    const list = [...new Set(named.map(({ resource }) => resource))].join(', ');
    onProgress?.(
      `The guard may now list and watch ${list}. With the chart, grant that in apps.metadata-guard.extraRules.`,
    );
  }

  let queued = Promise.resolve();
  policies.onChange(() => {
    queued = queued.then(grant).catch((error: unknown) => {
      if (!signal.aborted) onProgress?.(`Cannot let the guard watch what the policies name: ${messageOf(error)}`);
    });
  });
  const running = policies.run(signal);
  return {
    async stop() {
      stopping.abort();
      await Promise.all([running, queued]);
    },
  };
}
