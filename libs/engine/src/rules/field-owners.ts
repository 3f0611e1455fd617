// Server-side apply removes a field only if the applier alone held it, and overwrites every field that it names.
// These rules work out what to apply, and whose fields to hand to Helm first, so that both do what a user expects.
import { isDeepStrictEqual } from 'node:util';
import { objectId } from '@belay/helm';
import { isValues } from '@belay/values';
import {
  at,
  mapAt,
  RELEASE_NAME,
  typeOf,
  type ChartObject,
  type Fields,
  type FieldSet,
  type LiveObject,
  type ManagedFields,
} from './object';

/** Helm 4's own manager. Under any other, a field would outlive the chart version that drops it. */
export const HELM_MANAGER = 'helm';

/** The tools whose objects are taken over. */
const DEPLOY_TOOLS = /^(?:kubectl|argocd|kustomize-controller|before-first-apply)/;

export interface ApplyPlan {
  /** What to apply. */
  body: ChartObject['body'];
  /** What `managedFields` must be set to first, if they must change. */
  managedFields?: ManagedFields[];
}

/** `isAutoscaled` says that the same manifest has an autoscaler for the object. */
export function planApply(
  { ref, body }: ChartObject,
  live: LiveObject | undefined,
  how: { isAutoscaled: boolean; isTakeOver: boolean },
): ApplyPlan {
  if (!live) return { body };
  const entries = live.metadata.managedFields;
  const isApplied = ({ manager, operation, subresource }: ManagedFields): boolean =>
    manager === HELM_MANAGER && operation === 'Apply' && !subresource;
  // Whoever wrote Helm's annotation deployed the release, whatever its name.
  const isPredecessor = ({ manager, subresource, fieldsV1 }: ManagedFields): boolean =>
    !subresource &&
    (manager === HELM_MANAGER ||
      manager === 'helm-controller' ||
      (how.isTakeOver && DEPLOY_TOOLS.test(manager)) ||
      (!isPerson(manager) && fieldsV1['f:metadata']?.['f:annotations']?.[`f:${RELEASE_NAME}`] !== undefined));

  const ours = entries.filter(isPredecessor);
  const others = structuredClone(entries.filter((entry) => !isPredecessor(entry)));
  const held = union(ours.map(({ fieldsV1 }) => fieldsV1));
  const controllers = others.filter(({ manager }) => !isPerson(manager));

  const kept = withoutFilled(
    body,
    controllers.map(({ fieldsV1 }) => fieldsV1),
  ) as ChartObject['body'];
  const isScaled = how.isAutoscaled || controllers.some(({ subresource }) => subresource === 'scale');
  const applied = isScaled ? withLiveReplicas(kept, live, held) : kept;

  const claimed = union([
    held,
    takeRemoved(
      held,
      body,
      others.map(({ fieldsV1 }) => fieldsV1),
    ),
    defaultsInTheWay(body, live),
  ]);
  if (ours.every(isApplied) && isDeepStrictEqual(claimed, held)) return { body: applied };
  const entry = {
    ...ours.find(isApplied),
    manager: HELM_MANAGER,
    operation: 'Apply',
    fieldsType: 'FieldsV1',
    fieldsV1: claimed,
  };
  const apiVersion = (ours.find(isApplied) ?? ours[0])?.apiVersion ?? ref.apiVersion;
  return { body: applied, managedFields: [{ ...entry, apiVersion }, ...others] };
}

/** A person's edit is drift, and is put right. */
function isPerson(manager: string): boolean {
  return manager.startsWith('kubectl');
}

/** Leaves out each empty value that another controller has filled, such as an injected CA or an aggregated role's rules. */
function withoutFilled(value: unknown, sets: readonly FieldSet[]): unknown {
  if (sets.length === 0) return value;
  if (Array.isArray(value)) return value.map((item) => withoutFilled(item, setsOfItem(sets, item)));
  if (!isValues(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]): [string, unknown][] => {
    const below = sets.flatMap((set) => set[`f:${key}`] ?? []);
    const isEmpty = child === '' || (Array.isArray(child) && child.length === 0);
    return isEmpty && below.length > 0 ? [] : [[key, withoutFilled(child, below)]];
  });
  return Object.fromEntries(entries);
}

/**
 * If Helm stopped naming replicas that it holds, they would fall back to 1. So it applies the live number until the
 * autoscaler has taken the field. An autoscaler does not scale from or to 0, so there the chart decides.
 */
function withLiveReplicas(body: ChartObject['body'], live: LiveObject, held: FieldSet): ChartObject['body'] {
  const { replicas: asked, ...spec } = mapAt(body, 'spec');
  const replicas = at(live, 'spec.replicas');
  if (asked === 0 || (replicas === 0 && asked !== undefined) || replicas === undefined) return body;
  return { ...body, spec: held['f:spec']?.['f:replicas'] ? { ...spec, replicas } : spec };
}

/**
 * Takes out of `others`, and returns, their fields inside each map that Helm held and the chart has now removed.
 * Otherwise a part of that map would stay. Other writers' labels and annotations are never taken.
 */
function takeRemoved(held: FieldSet, body: unknown, others: readonly FieldSet[]): FieldSet {
  const taken: FieldSet = {};
  for (const [step, child] of Object.entries(held)) {
    const below = others.flatMap((set) => set[step] ?? []);
    if (step === 'f:metadata' || step === 'f:status' || below.length === 0) continue;
    const value = step.startsWith('f:') ? (isValues(body) ? body[step.slice(2)] : undefined) : itemAt(body, step);
    if (value !== undefined) {
      const inner = takeRemoved(child, value, below);
      if (Object.keys(inner).length > 0) taken[step] = inner;
    } else if (isRemovedMap(child)) {
      taken[step] = union(below);
      for (const set of others) delete set[step];
    }
  }
  return taken;
}

/** A list whose items Helm held is not removed as a whole: the items of others stay in it. */
function isRemovedMap(held: FieldSet): boolean {
  return Object.keys(held).some((step) => step.startsWith('f:'));
}

/** Nobody holds a default, so nobody removes it, though the API server refuses it beside the new type of strategy. */
function defaultsInTheWay(body: Fields, live: LiveObject): FieldSet {
  const field = ['strategy', 'updateStrategy'].find(
    (name) =>
      ['Recreate', 'OnDelete'].includes(at(body, `spec.${name}.type`) as string) &&
      at(body, `spec.${name}.rollingUpdate`) === undefined &&
      at(live, `spec.${name}.rollingUpdate`) !== undefined,
  );
  if (!field) return {};
  const parts = Object.keys(mapAt(live, `spec.${field}.rollingUpdate`)).map((key): [string, FieldSet] => [
    `f:${key}`,
    {},
  ]);
  return { 'f:spec': { [`f:${field}`]: { 'f:rollingUpdate': { '.': {}, ...Object.fromEntries(parts) } } } };
}

function setsOfItem(sets: readonly FieldSet[], item: unknown): FieldSet[] {
  return sets.flatMap((set) => Object.entries(set).flatMap(([step, child]) => (isKeyOf(step, item) ? [child] : [])));
}

function itemAt(list: unknown, step: string): unknown {
  return Array.isArray(list) ? list.find((item) => isKeyOf(step, item)) : undefined;
}

/** A part of the key that the item leaves out, such as a port's protocol, is a default and matches. */
function isKeyOf(step: string, item: unknown): boolean {
  if (!step.startsWith('k:') || !isValues(item)) return false;
  return Object.entries(JSON.parse(step.slice(2)) as Fields).every(([key, value]) => (item[key] ?? value) === value);
}

function union(sets: readonly FieldSet[]): FieldSet {
  const steps = new Set(sets.flatMap(Object.keys));
  return Object.fromEntries([...steps].map((step) => [step, union(sets.flatMap((set) => set[step] ?? []))]));
}

/** The ids of the workloads that the autoscalers among these objects scale. */
export function autoscaledIn(objects: readonly ChartObject[]): Set<string> {
  const scalers = objects.filter(({ ref }) =>
    ['autoscaling/HorizontalPodAutoscaler', 'keda.sh/ScaledObject'].includes(typeOf(ref)),
  );
  return new Set(
    scalers.map(({ ref: { namespace }, body }) => {
      const target = { apiVersion: 'apps/v1', kind: 'Deployment', ...mapAt(body, 'spec.scaleTargetRef') };
      return objectId({ name: '', ...target, namespace });
    }),
  );
}
