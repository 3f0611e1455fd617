import { isDeepStrictEqual } from 'node:util';
import type { Inventory, Journal } from '@belay/api';
import { objectId, type NextRevision, type StoredRelease } from '@belay/helm';
import { ApiError, type Key, type ObjectRef } from '@belay/k8s';
import { isValues } from '@belay/values';
import type { ReleaseContext, TriedObject } from './context';
import { planCrds, type CrdPlan } from './crds';
import { hasRunPreInstallHooks } from './deploy';
import { failureOf, type EngineFailure } from './failure';
import { inParallel, kindOf, replaceFields } from './objects/api';
import { packRevision } from './pack';
import { planRevision, type DeployPlan } from './plan';
import { addsAnyApi, mayNeedCrds, planRequestFor, type RenderWork } from './render';
import { estimateApply } from './rules/estimate';
import { hooksFor } from './rules/hooks';
import { normalize, withReleaseMetadata } from './rules/normalize';
import { liveObjectSchema, type ChartObject, type LiveObject } from './rules/object';
import { historyOf } from './store';
import { summarize, type PlanSummary } from './summary';

/** What a deploy would do now. It holds whole objects, secrets included. */
export interface Preview {
  summary: PlanSummary;
  /** Absent if the chart does not render. */
  rendered?: StoredRelease;
  /** By id, each object that the plan would write. */
  objects: ReadonlyMap<string, PreviewedObject>;
  hooks: { event: string; object: ObjectRef }[];
  /** A deploy would stop at the first. */
  refusals: EngineFailure[];
  /** The refusals that the chart's new CRDs may cure. */
  doubts: EngineFailure[];
  /** What kept the plan from being made at all. */
  failure?: EngineFailure;
  /** The chart would be rendered again once its new CRDs are served. */
  addsApis: boolean;
  /** The part of the summary that is about `crds/`. */
  crdChanges: PlanSummary['changes'];
  differingCrds: string[];
}

export interface PreviewedObject {
  rendered: ChartObject['body'];
  live?: LiveObject;
  /** For an object that exists, what it would become. */
  next?: unknown;
  /** The client may not even try the change. */
  isDenied?: boolean;
}

export interface PreviewWork extends RenderWork {
  runsTests?: boolean;
  /** The journal of a revision that is carried on. `render` must then give that revision as it is stored. */
  resumes?: Journal;
}

/** Plans as `renderWithCrds` and `deploy` do, but makes no write, needs no lock, and goes on after a refusal. */
export async function previewRevision(
  given: ReleaseContext,
  work: PreviewWork,
  next: NextRevision,
  inventory: Inventory | undefined,
): Promise<Preview> {
  const tried = new Map<string, TriedObject>();
  const found = new Map<string, EngineFailure>();
  const refused = (failure: EngineFailure): void => void found.set(failure.message, failure);
  const context: ReleaseContext = {
    ...given,
    observer: { tried: (each) => tried.set(objectId(each.object.ref), each), refused },
  };

  const [first, planned] = await Promise.all([
    work.render(next),
    planCrds(context, work.files, work.policy, inventory),
  ]);
  if (!planned.ok) refused(planned);
  const crds: CrdPlan = planned.ok ? planned : { writes: [], differing: [], names: [] };
  const ofCrds = new Set(found.values());

  let plan: DeployPlan | undefined;
  let failure: EngineFailure | undefined = first.ok ? undefined : first;
  if (first.ok) {
    const request = await planRequestFor(context, first.release.info.status, crds, work, inventory);
    const [tooLarge, stopped] = await Promise.all([
      failureOf(() => packRevision(first.release)),
      failureOf(async () => (plan = await planRevision(context, first.release, request))),
    ]);
    if (tooLarge) refused(tooLarge);
    failure = stopped;
  }
  const addsApis = await addsAnyApi(context, crds);
  const isDoubt = (each: EngineFailure): boolean => addsApis && mayNeedCrds(each) && !ofCrds.has(each);
  const doubts = [...found.values(), ...(failure ? [failure] : [])].filter(isDoubt);
  const hooks = plan ? await hooksToRun(context, plan, next, work) : [];
  // A revision that has come as far as its post hooks does not apply its objects again.
  const isApplied = (work.resumes?.step === 'post hooks' && !work.resumes.created) || work.resumes?.step === 'done';
  const summary = { ...summarize(isApplied ? undefined : plan, crds.writes), isPartial: doubts.length > 0 };

  const written = new Set(summary.changes.map(({ object }) => objectId(object)));
  for (const object of crds.writes) if (!tried.has(objectId(object.ref))) tried.set(objectId(object.ref), { object });
  const objects = await inParallel(
    [...tried].filter(([id]) => written.has(id)),
    async ([id, each]) => [id, await previewObject(context, each)] as const,
  );
  return {
    summary,
    rendered: first.ok ? first.release : undefined,
    objects: new Map(objects),
    hooks,
    refusals: [...found.values()].filter((each) => !isDoubt(each)),
    doubts,
    failure: failure && !isDoubt(failure) ? failure : undefined,
    addsApis,
    crdChanges: summarize(undefined, crds.writes).changes,
    differingCrds: crds.differing,
  };
}

async function hooksToRun(
  context: ReleaseContext,
  { contents }: DeployPlan,
  { mode }: NextRevision,
  { runsTests, resumes, skipHooks }: PreviewWork,
): Promise<Preview['hooks']> {
  const isReinstall =
    !resumes && mode === 'install' && (await hasRunPreInstallHooks(context, await historyOf(context)));
  const skips = isReinstall ? 'install-only hooks' : resumes?.skips;
  const hasSucceeded = (event: string, index: number): boolean =>
    resumes?.hooks.some((run) => run.event === event && run.index === index && run.phase === 'Succeeded') ?? false;
  const events = [
    ...(skipHooks ? [] : ([`pre-${mode}`, `post-${mode}`] as const)),
    ...(runsTests ? (['test'] as const) : []),
  ] as const;
  return events.flatMap((event) =>
    hooksFor(contents.hooks, event, { skips })
      .filter((_, index) => !hasSucceeded(event, index))
      .map(({ ref, body }) => ({
        event,
        object: { ...ref, name: ref.name || `${String(body.metadata.generateName)}*` },
      })),
  );
}

async function previewObject(context: ReleaseContext, tried: TriedObject): Promise<PreviewedObject> {
  const { object, live, body = object.body, managedFields, applied, isDenied } = tried;
  const known = { rendered: object.body, live, isDenied };
  if (!live) return known;
  if (applied && !managedFields) return { ...known, next: applied };
  const estimate = estimateApply(applied ?? live, body, managedFields ?? live.metadata.managedFields);
  const kind = applied && (await kindOf(context, object.ref));
  if (!kind || isDeepStrictEqual(estimate, applied)) return { ...known, next: estimate };
  // The fields that a client-side helm holds include defaults, which the server puts back once they are removed.
  const { metadata, ...fields } = liveObjectSchema.parse(estimate);
  // The metadata has no defaults, and many kinds refuse a patch that replaces it without its resourceVersion.
  const next = await replaceFields(context, kind, live, fields, true).then(
    (defaulted) => ({ ...liveObjectSchema.parse(defaulted), metadata }),
    (error: unknown) => {
      if (error instanceof ApiError) return estimate;
      throw error;
    },
  );
  return { ...known, next };
}

/** A rendered document in the form in which the engine would apply it. */
export function chartObjectOf(document: unknown, release: Required<Key>): unknown {
  if (!isValues(document) || !isValues(document.metadata)) return document;
  const ref = { apiVersion: String(document.apiVersion), kind: String(document.kind), name: '' };
  return withReleaseMetadata(normalize({ ref, body: { ...document, metadata: document.metadata } }), release).body;
}
