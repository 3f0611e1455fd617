// Server-side apply removes a field only if the applier alone held it, and overwrites every field that it names.
// These rules work out what to apply, and whose fields to hand to Helm first, so that both do what a user expects.
import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import type { Autoscaler } from './autoscalers';
import { nested, setAt, setsOfItem, union, valueAt } from './field-sets';
import {
  at,
  mapAt,
  RELEASE_NAME,
  type ChartObject,
  type Fields,
  type FieldSet,
  type LiveObject,
  type ManagedFields,
} from './object';
import { notInList, repeatingLists, withLists, type RepeatingList } from './repeated-keys';

/** Helm 4's own manager. Under any other, a field would outlive the chart version that drops it. */
export const HELM_MANAGER = 'helm';

/** Flux's controller, and helm, which takes the name of its own binary. */
const HELM_TOOLS = /^helm(?:-controller$|[-_.]?v?\d|\.exe$|$)/;
/** The tools whose objects are taken over. A label or an annotation that a person has added is no part of a deploy. */
const DEPLOY_TOOLS = /^(?:kubectl(?!-label|-annotate)|argocd|kustomize-controller|before-first-apply)/;
const REPLICAS = ['f:spec', 'f:replicas'];

type Body = ChartObject['body'];

export interface ApplyPlan {
  /** What to apply. */
  body: Body;
  /** What `managedFields` must be set to first, if they must change. */
  managedFields?: ManagedFields[];
}

export function planApply(
  { ref, body }: ChartObject,
  live: LiveObject | undefined,
  how: { autoscaler?: Autoscaler; isTakeOver: boolean },
): ApplyPlan {
  if (!live) return { body };
  const entries = live.metadata.managedFields;
  const ours = entries.filter((entry) => isDeployer(entry, how.isTakeOver));
  const others = structuredClone(entries.filter((entry) => !ours.includes(entry)));
  const controllers = others.filter(({ manager }) => !isPerson(manager));
  const held = union(setsOf(ours));

  const lists = repeatingLists(body).map((list) => withItemsOf(setsOf(controllers), list, live));
  const unfilled = withLists(withoutFilled(body, setsOf(controllers)) as Body, lists);
  const applied = withReplicas(unfilled, live, {
    autoscaler: how.autoscaler,
    isHeld: setAt(held, REPLICAS) !== undefined,
    isScaled: controllers.some(({ subresource }) => subresource === 'scale'),
  });

  const taken = takeRemoved(held, body, setsOf(others));
  const claimed = union([withDataOfStringData(held, body), taken, defaultsInTheWay(body, live)]);
  const unapplied = takeLists(claimed, lists);
  if (ours.every(isApply) && isDeepStrictEqual(claimed, held)) return { body: applied };

  const apiVersion = (ours.find(isApply) ?? ours[0])?.apiVersion ?? ref.apiVersion;
  const entryOf = (operation: string, fieldsV1: FieldSet): ManagedFields[] =>
    Object.keys(fieldsV1).length > 0 || operation === 'Apply'
      ? [{ manager: HELM_MANAGER, operation, apiVersion, fieldsType: 'FieldsV1', fieldsV1 }]
      : [];
  return { body: applied, managedFields: [...entryOf('Apply', claimed), ...entryOf('Update', unapplied), ...others] };
}

function setsOf(entries: readonly ManagedFields[]): FieldSet[] {
  return entries.map(({ fieldsV1 }) => fieldsV1);
}

function isApply({ manager, operation }: ManagedFields): boolean {
  return manager === HELM_MANAGER && operation === 'Apply';
}

/** Whether the fields came from a deploy of the object, by Belay or by the tool before it. */
function isDeployer({ manager, subresource, fieldsV1 }: ManagedFields, isTakeOver: boolean): boolean {
  if (subresource) return false;
  if (HELM_TOOLS.test(manager) || (isTakeOver && DEPLOY_TOOLS.test(manager))) return true;
  // Whoever wrote Helm's annotation deployed the release, whatever its name.
  return !isPerson(manager) && setAt(fieldsV1, ['f:metadata', 'f:annotations', `f:${RELEASE_NAME}`]) !== undefined;
}

/** A person's edit is drift, and is put right. */
function isPerson(manager: string): boolean {
  return manager.startsWith('kubectl');
}

/** Leaves out each empty value that another controller has filled, such as an injected CA or an aggregated role's rules. */
function withoutFilled(value: unknown, sets: readonly FieldSet[]): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutFilled(item, setsOfItem(sets, item)));
  if (!isValues(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]): [string, unknown][] => {
    const below = sets.flatMap((set) => set[`f:${key}`] ?? []);
    if (below.length === 0) return [[key, child]];
    // An empty map wipes only a map that is held as a whole, such as a selector.
    const empties = [null, '', [], ...(below.some((set) => Object.keys(set).length === 0) ? [{}] : [])];
    return empties.some((empty) => isDeepStrictEqual(child, empty)) ? [] : [[key, withoutFilled(child, below)]];
  });
  return Object.fromEntries(entries);
}

/** A list that is written whole must also have the items that other controllers have added. */
function withItemsOf(controllers: readonly FieldSet[], list: RepeatingList, live: LiveObject): RepeatingList {
  const steps = [...list.parent, `f:${list.field}`];
  const sets = controllers.flatMap((set) => setAt(set, steps) ?? []);
  const added = ((valueAt(live, steps) ?? []) as Fields[]).filter((item) => setsOfItem(sets, item).length > 0);
  return { ...list, items: [...list.items, ...notInList(list, added)] };
}

/** Takes out of `claimed`, and returns, the lists that the apply leaves out, so that it does not remove them. */
function takeLists(claimed: FieldSet, lists: readonly RepeatingList[]): FieldSet {
  const taken = lists.flatMap(({ parent, field }) => {
    const [holder, step] = [setAt(claimed, parent), `f:${field}`];
    const set = holder?.[step];
    if (!set) return [];
    delete holder[step];
    return nested([...parent, step], set);
  });
  return union(taken);
}

/** `isHeld` says that Helm holds the replicas, and `isScaled` that a controller has set them by the scale subresource. */
function withReplicas(
  body: Body,
  live: LiveObject,
  { autoscaler, isHeld, isScaled }: { autoscaler?: Autoscaler; isHeld: boolean; isScaled: boolean },
): Body {
  const { replicas: asked, ...spec } = mapAt(body, 'spec');
  const replicas = at(live, 'spec.replicas');
  if (asked === 0 || autoscaler === 'removed') return body;
  if (isScaled && !isHeld) return { ...body, spec };
  // A HorizontalPodAutoscaler does not scale up from 0.
  if (!autoscaler || !replicas) return body;
  // Replicas that Helm holds and stops naming would fall back to 1, so it names them until the autoscaler takes them.
  return { ...body, spec: isHeld ? { ...spec, replicas } : spec };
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
    const value = valueAt(body, [step]);
    if (value !== undefined) {
      taken[step] = takeRemoved(child, value, below);
    } else if (isMap(child)) {
      taken[step] = union(below);
      for (const set of others) delete set[step];
    }
  }
  return taken;
}

/** A list whose items Helm held is not removed as a whole: the items of others stay in it. */
function isMap(held: FieldSet): boolean {
  return Object.keys(held).some((step) => step.startsWith('f:'));
}

/** Helm 4 and Flux hold the keys of a Secret's `stringData`, while nobody holds what those became. */
function withDataOfStringData(held: FieldSet, body: Body): FieldSet {
  const { 'f:stringData': keys, ...rest } = held;
  return keys && body.kind === 'Secret' ? union([rest, { 'f:data': keys }]) : held;
}

/** Nobody holds a default, so nobody removes it, though the API server refuses it beside the new type of strategy. */
function defaultsInTheWay(body: Body, live: LiveObject): FieldSet {
  const field = ['strategy', 'updateStrategy'].find(
    (name) =>
      ['Recreate', 'OnDelete'].includes(at(body, `spec.${name}.type`) as string) &&
      at(live, `spec.${name}.rollingUpdate`) !== undefined &&
      at(body, `spec.${name}.rollingUpdate`) === undefined,
  );
  if (!field) return {};
  const parts = Object.keys(mapAt(live, `spec.${field}.rollingUpdate`)).map((key) => ({ [`f:${key}`]: {} }));
  return nested(['f:spec', `f:${field}`, 'f:rollingUpdate'], union([{ '.': {} }, ...parts]));
}
