import { ApiError } from '@belay/k8s';
import type { TestCluster, TestManifest } from './cluster';
import { eventually } from './eventually';

const name = 'refused';

/** It makes a revision fail midway, once `refuseMidway` has run: its kind is applied last, and before any pruning. */
export const REFUSED_MIDWAY: TestManifest = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name } };

/** Installs a policy that lets a dry run of that object pass, and refuses its creation. */
export async function refuseMidway(cluster: Pick<TestCluster, 'apply' | 'client'>): Promise<void> {
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const leases = { apiGroups: ['coordination.k8s.io'], apiVersions: ['v1'], resources: ['leases'] };
  await cluster.apply({
    ...common,
    kind: 'ValidatingAdmissionPolicy',
    spec: {
      matchConstraints: { resourceRules: [{ ...leases, operations: ['CREATE'], resourceNames: [name] }] },
      validations: [{ expression: "request.dryRun && request.namespace != 'default'", message: 'not today' }],
    },
  });
  const spec = { policyName: name, validationActions: ['Deny'] };
  await cluster.apply({ ...common, kind: 'ValidatingAdmissionPolicyBinding', spec });
  // A policy takes effect a moment later. In one namespace it refuses a dry run too, which tells when.
  const path = '/apis/coordination.k8s.io/v1/namespaces/default/leases';
  const probe = { method: 'POST', path, query: { dryRun: 'All' }, body: { metadata: { name } } } as const;
  await eventually(() =>
    cluster.client.request(probe).then(
      () => false,
      (error: unknown) => error instanceof ApiError && error.status === 422,
    ),
  );
}
