import {
  describeObject,
  distinctObjects,
  groupOf,
  inTurn,
  isCrd,
  ManifestReader,
  ManifestTooLarge,
  objectId,
  readState,
  readTexts,
  type CrdFile,
  type ManifestText,
  type Revision,
  type RevisionTexts,
} from '@belay/helm';
import { ApiError, Unreachable } from '@belay/k8s';
import { ValuesError } from '@belay/values';
import * as z from 'zod';
import type { ReleaseContext } from '../context';
import { fail, StepFailed, unlessPreviewed } from '../failure';
import { onlyOf, type HookStep } from '../rules/hooks';
import type { HookEvent } from '../rules/journal';
import { normalize, withReleaseMetadata } from '../rules/normalize';
import { at, listAt, type ChartObject } from '../rules/object';
import { kindOf } from './api';
import { compact, outlineOf, textsOf, whileParsed, withStored } from './revision';

const pairs = z.record(z.string(), z.unknown()).nullish();
const objectSchema = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().nullish(),
    generateName: z.string().nullish(),
    namespace: z.string().nullish(),
    labels: pairs,
    annotations: pairs,
  }),
});

/** The objects and the hooks of a revision, ready to be applied. */
export interface RevisionContents {
  objects: ChartObject[];
  hooks: HookStep[];
}

/** A document that is no object, or one whose kind neither the cluster nor the revision itself defines, is a failure. */
export async function contentsOf(
  context: ReleaseContext,
  stored: RevisionTexts,
  pendingCrds: readonly ChartObject[] = [],
): Promise<RevisionContents> {
  const parse = parserFor(textsOf(stored), 'The manifest and the hooks');
  const bodies = await parse(stored.manifest, 'The manifest');
  const hookBodies: Body[][] = [];
  for (const { manifest, name } of stored.hooks)
    hookBodies.push(manifest ? await parse(manifest, `The hook ${name}`, true) : []);
  const place = placer(context, [...pendingCrds.map(({ body }) => body as Body), ...bodies, ...hookBodies.flat()]);

  const objects = new Map<string, ChartObject>();
  for (const body of bodies) {
    const object = withReleaseMetadata(await place(body), context.release);
    objects.set(objectId(object.ref), object);
  }
  const hooks: HookStep[] = [];
  for (const [position, { events, weight = 0, delete_policies: deletePolicies = [] }] of stored.hooks.entries()) {
    for (const body of hookBodies[position] ?? [])
      hooks.push({ ...(await place(body)), position, events, weight, deletePolicies });
  }
  return { objects: [...objects.values()], hooks };
}

/** Runs `work` on the contents of a stored revision, which it must not keep. Undefined if that cannot be read. */
export function withContents<T>(
  run: ReleaseContext & { revision: Revision },
  work: (contents: RevisionContents) => Promise<T>,
): Promise<T | undefined> {
  const read = (): Promise<RevisionTexts | undefined> => readTexts(run.storage, run.revision, run);
  return withStored(run, read, async (texts) => work(await contentsOf(run, texts)));
}

/** The hooks that a stored revision has for one event. Undefined if it cannot be read. */
export function storedHooksFor(
  context: ReleaseContext,
  revision: Revision,
  event: HookEvent,
): Promise<HookStep[] | undefined> {
  const read = (): Promise<RevisionTexts | undefined> =>
    readState(context.storage, revision, context, ({ hooks }) => ({ manifest: '', hooks: onlyOf(hooks, event) }));
  return withStored(context, read, async (texts) => (await outlineOf(await contentsOf(context, texts))).hooks);
}

/** The objects of a deployed manifest. A kind that is not served now hides none of the others. */
export async function servedObjectsOf(
  context: ReleaseContext,
  manifest: string,
): Promise<{ objects: ChartObject[]; unserved: ChartObject[] }> {
  const place = placer(context, []);
  const [objects, unserved]: [ChartObject[], ChartObject[]] = [[], []];
  for (const body of await parserFor([manifest], 'The stored manifest')(manifest, 'The stored manifest')) {
    try {
      objects.push(withReleaseMetadata(await place(body), context.release));
    } catch (error) {
      if (!(error instanceof StepFailed || error instanceof ApiError || error instanceof Unreachable)) throw error;
      const { apiVersion, kind, metadata } = body;
      const key = { namespace: metadata.namespace || context.release.namespace, name: metadata.name ?? '' };
      unserved.push({ ref: { apiVersion, kind, ...key }, body: { ...body, metadata: { ...metadata, ...key } } });
    }
  }
  return { objects, unserved };
}

/** The objects of files in `crds/`, which may be of any kind. */
export async function objectsOfCrdFiles(context: ReleaseContext, files: readonly CrdFile[]): Promise<ChartObject[]> {
  const texts = files.map(({ content }) => content);
  const objects: ChartObject[] = [];
  await whileParsed(context, texts, async () => {
    const parse = parserFor(texts, 'The files in crds/');
    const bodies: Body[][] = [];
    for (const { path, content } of files)
      bodies.push(await parse(content, `The chart's file ${path.replaceAll('.tgz.d/', '.tgz/')}`));
    const place = placer(context, bodies.flat());
    for (const body of bodies.flat()) objects.push(await compact(await place(body)));
  });
  return distinctObjects(objects.map((object) => ({ ...object.ref, object }))).map(({ object }) => object);
}

type Body = z.infer<typeof objectSchema>;

/** Returns the function that parses each of these texts. Together they are held to the limits of one revision. */
function parserFor(
  texts: readonly ManifestText[],
  whole: string,
): (text: ManifestText, source: string, mayGenerateName?: boolean) => Promise<Body[]> {
  let reader: ManifestReader | undefined;
  return async (text, source, mayGenerateName = false) => {
    const bodies: Body[] = [];
    try {
      for await (const { object, document } of (reader ??= new ManifestReader(texts)).read(text))
        bodies.push(bodyOf(object, mayGenerateName) ?? refuseUnnamed(source, document, bodies.length));
    } catch (error) {
      if (error instanceof ManifestTooLarge)
        fail('ReleaseTooLarge', undefined, `${whole} came to ${error.message}. Split the chart.`);
      if (error instanceof ValuesError) fail('RenderFailed', undefined, error.in(source));
      throw error;
    }
    return bodies;
  };
}

function bodyOf(object: unknown, mayGenerateName: boolean): Body | undefined {
  const body = objectSchema.safeParse(object).data;
  const name = body?.metadata.name || (mayGenerateName && body?.metadata.generateName);
  return name && ![name, body?.metadata.namespace ?? ''].some((part) => /^\.\.?$|[/%]/.test(part)) ? body : undefined;
}

function refuseUnnamed(source: string, document: string, index: number): never {
  const template = /^# Source: ([\w./-]{1,200})$/m.exec(document)?.[1];
  const which = template ? `an object of ${template}` : `its object ${index + 1}`;
  const message = `${source} is invalid: ${which} lacks an apiVersion, a kind or a usable name. Correct the chart.`;
  return fail('RenderFailed', undefined, message);
}

/** Gives an object the release's namespace if it needs one, and takes away one that its kind cannot have. */
function placer(context: ReleaseContext, all: readonly Body[]): (body: Body) => Promise<ChartObject> {
  const defined = new Map(
    all.filter(isCrd).flatMap((crd) =>
      listAt(crd, 'spec.versions')
        .filter((version) => at(version, 'served'))
        .map((version): [string, boolean] => [
          [at(crd, 'spec.group'), at(version, 'name'), at(crd, 'spec.names.kind')].join('/'),
          at(crd, 'spec.scope') === 'Namespaced',
        ]),
    ),
  );
  return async (body) => {
    const { apiVersion, kind, metadata } = body;
    const named = { apiVersion, kind, name: metadata.name ?? '' };
    const isWellFormed = /^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d]+$/.test(apiVersion);
    let isNamespaced =
      defined.get(`${apiVersion}/${kind}`) ?? (isWellFormed ? (await kindOf(context, named))?.namespaced : undefined);
    if (isNamespaced === undefined) {
      const refuse = (): never =>
        fail(
          'MissingApi',
          named,
          `${describeObject(named)} needs the API ${apiVersion}, which the cluster does not serve for that kind. Install its CRD, or use a chart that fits the cluster.`,
        );
      await (isWellFormed ? unlessPreviewed(context, refuse) : refuse());
      // A preview goes on, and the object may exist in another version.
      isNamespaced = (await context.client.discoverAnyVersion(groupOf(named), kind))?.namespaced ?? true;
    }
    const namespace = isNamespaced ? metadata.namespace || context.release.namespace : undefined;
    // A name is a slice of its document, and would keep all of that alive in the inventory.
    const ref = structuredClone({ ...named, ...(namespace && { namespace }) });
    return inTurn(() => normalize({ ref, body: { ...body, metadata: { ...metadata, namespace } } }));
  };
}
