import { Releases, type MetadataPolicy } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import type { CarryOverPolicy, Kind } from '@belay/k8s';
import type { Resource, Webhook } from '../admission/admission';
import { WORTH_A_LOOK } from './rebuilt';

type Spec = MetadataPolicy['spec'];

const RELEASES = resourceOf(Releases);
export const HELM_RELEASES = resourceOf(HelmReleases);

const BUILT_IN: Spec[] = [
  { resources: [RELEASES], keepSuspend: true },
  // The label says which of several helm-controllers has the object, and another controller keeps it.
  { resources: [HELM_RELEASES], keepSuspend: true, liveLabels: ['sharding.fluxcd.io/key'] },
];

/** Whatever a policy names, the cluster's own components neither wait for the guard nor are corrected by it. */
const NOT_THE_CONTROL_PLANE = {
  name: 'not-the-control-plane',
  expression:
    "!(request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler'])" +
    ' && !(has(request.userInfo.groups) && ' +
    "request.userInfo.groups.exists(g, g in ['system:nodes', 'system:serviceaccounts:kube-system']))",
};

export function isHelmRelease(resource: Resource): boolean {
  return idOf(resource) === idOf(HELM_RELEASES);
}

/** What all the policies on a resource say together, or undefined if it has none. Each can only add to the others. */
export function policyFor(resource: Resource, specs: Spec[]): CarryOverPolicy | undefined {
  const applying = [...BUILT_IN, ...specs].filter((spec) => names(spec, resource));
  if (applying.length === 0) return undefined;
  return {
    ownedPrefixes: applying.flatMap((spec) => spec.ownedPrefixes ?? []),
    liveLabels: applying.flatMap((spec) => spec.liveLabels ?? []),
    keepSuspend: applying.every((spec) => spec.keepSuspend),
  };
}

/** The same for the same policies in any order, so that replicas agree. No resource is in both webhooks. */
export function webhooksFor(specs: Spec[], { flux }: { flux: boolean }): Webhook[] {
  const named = new Map(specs.flatMap((spec) => spec.resources).map((resource) => [idOf(resource), resource]));
  const others = [...named]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, resource]) => resource)
    .filter((resource) => !BUILT_IN.some((spec) => names(spec, resource)));
  const webhooks: Webhook[] = [
    {
      name: 'releases.guard.belay.dev',
      operations: ['CREATE', 'UPDATE'],
      resources: flux ? [RELEASES, HELM_RELEASES] : [RELEASES],
      matchConditions: [WORTH_A_LOOK],
    },
    {
      name: 'policies.guard.belay.dev',
      operations: ['CREATE', 'UPDATE'],
      resources: others,
      matchConditions: [WORTH_A_LOOK, NOT_THE_CONTROL_PLANE],
    },
  ];
  return webhooks.filter(({ resources }) => resources.length > 0);
}

function names(spec: Spec, resource: Resource): boolean {
  return spec.resources.some((named) => idOf(named) === idOf(resource));
}

function idOf({ group, resource }: Resource): string {
  return `${group}/${resource}`;
}

function resourceOf({ apiVersion, plural }: Kind): Resource {
  return { group: apiVersion.replace(/\/.*/, ''), resource: plural };
}
