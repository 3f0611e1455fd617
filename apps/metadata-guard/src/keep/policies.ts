import { Releases, type MetadataPolicy } from '@belay/api';
import type { Settings } from '@belay/controller';
import { HelmReleases } from '@belay/flux';
import type { CarryOverPolicy, Kind } from '@belay/k8s';
import type { Resource, Webhook } from '../admission/admission';
import { ONLY_SKIPPING, REBUILT, REBUILT_OR_SKIPPING } from './rebuilt';

type PolicySpec = MetadataPolicy['spec'];

const RELEASES = resourceOf(Releases);
export const HELM_RELEASES = resourceOf(HelmReleases);

const BUILT_IN: PolicySpec[] = [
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
export function policyFor(resource: Resource, specs: PolicySpec[]): CarryOverPolicy | undefined {
  const applying = [...BUILT_IN, ...specs].filter((spec) => names(spec, resource));
  if (applying.length === 0) return undefined;
  return {
    ownedPrefixes: applying.flatMap((spec) => spec.ownedPrefixes ?? []),
    liveLabels: applying.flatMap((spec) => spec.liveLabels ?? []),
    keepSuspend: applying.every((spec) => spec.keepSuspend),
  };
}

export interface WebhookOptions extends Pick<Settings, 'flux' | 'webhookFailurePolicy'> {
  /** False while the mode is `off` in every namespace. */
  hasHelmReleases: boolean;
}

/**
 * The result is the same for the same policies in any order, so that replicas agree. No write matches two of the
 * webhooks.
 */
export function webhooksFor(
  specs: PolicySpec[],
  { flux, webhookFailurePolicy, hasHelmReleases }: WebhookOptions,
): Webhook[] {
  const named = new Map(specs.flatMap((spec) => spec.resources).map((resource) => [idOf(resource), resource]));
  const others = [...named]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, resource]) => resource)
    .filter((resource) => !BUILT_IN.some((spec) => names(spec, resource)));
  const builtIn = hasHelmReleases ? [RELEASES, HELM_RELEASES] : [RELEASES];
  const operations: Webhook['operations'] = ['CREATE', 'UPDATE'];
  const failurePolicy = webhookFailurePolicy === 'Fail' ? 'Fail' : 'Ignore';
  const policies: Webhook = {
    name: 'policies.guard.belay.dev',
    operations,
    resources: others,
    matchConditions: [REBUILT_OR_SKIPPING, NOT_THE_CONTROL_PLANE],
    failurePolicy,
  };
  const releases: Webhook = {
    name: 'releases.guard.belay.dev',
    operations,
    resources: builtIn,
    matchConditions: [REBUILT_OR_SKIPPING],
    failurePolicy,
  };

  // The API server cannot read a namespace's annotation, so only the setting says whether HelmReleases fail closed.
  const closed = flux === 'enforce' ? builtIn : [RELEASES];
  const open = builtIn.filter((resource) => !closed.includes(resource));
  const webhooks: Webhook[] =
    webhookFailurePolicy === 'Auto'
      ? [
          { ...releases, resources: closed, matchConditions: [REBUILT], failurePolicy: 'Fail' },
          { ...releases, name: 'observed.guard.belay.dev', resources: open, matchConditions: [REBUILT] },
          { ...releases, name: 'bypass.guard.belay.dev', matchConditions: [ONLY_SKIPPING] },
          policies,
        ]
      : [releases, policies];
  return webhooks.filter(({ resources }) => resources.length > 0);
}

function names(spec: PolicySpec, resource: Resource): boolean {
  return spec.resources.some((named) => idOf(named) === idOf(resource));
}

function idOf({ group, resource }: Resource): string {
  return `${group}/${resource}`;
}

function resourceOf({ apiVersion, plural }: Kind): Resource {
  return { group: apiVersion.replace(/\/.*/, ''), resource: plural };
}
