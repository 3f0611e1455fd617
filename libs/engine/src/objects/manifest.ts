import {
  describeObject,
  distinctObjects,
  exactInteger,
  isCrd,
  objectId,
  readManifest,
  splitDocuments,
  type CrdFile,
  type StoredRelease,
} from '@belay/helm';
import { ApiError, Unreachable } from '@belay/k8s';
import { ValuesError } from '@belay/values';
import * as z from 'zod';
import type { ReleaseContext } from '../context';
import { fail, StepFailed } from '../failure';
import type { HookStep } from '../rules/hooks';
import { normalize, withReleaseMetadata } from '../rules/normalize';
import { at, listAt, type ChartObject } from '../rules/object';
import { kindOf } from './api';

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
  stored: Pick<StoredRelease, 'manifest' | 'hooks'>,
  pendingCrds: readonly ChartObject[] = [],
): Promise<RevisionContents> {
  const bodies = parseObjects(stored.manifest, 'The manifest');
  const hookBodies = stored.hooks.map((hook) => parseObjects(hook.manifest, `The hook ${hook.name}`, true));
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

/** The objects of a deployed manifest. A kind that is not served now hides none of the others. */
export async function servedObjectsOf(
  context: ReleaseContext,
  manifest: string,
): Promise<{ objects: ChartObject[]; unserved: ChartObject[] }> {
  const place = placer(context, []);
  const [objects, unserved]: [ChartObject[], ChartObject[]] = [[], []];
  for (const body of parseObjects(manifest, 'The stored manifest')) {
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
  const bodies = files.flatMap(({ path, content }) =>
    parseObjects(content, `The chart's file ${path.replaceAll('.tgz.d/', '.tgz/')}`),
  );
  const place = placer(context, bodies);
  const objects: ChartObject[] = [];
  for (const body of bodies) objects.push(await place(body));
  return distinctObjects(objects.map((object) => ({ ...object.ref, object }))).map(({ object }) => object);
}

type Body = z.infer<typeof objectSchema>;

function parseObjects(manifest: string | Buffer, source: string, mayGenerateName = false): Body[] {
  let documents: unknown[];
  try {
    documents = readManifest(manifest, exactInteger);
  } catch (error) {
    if (!(error instanceof ValuesError)) throw error;
    fail('RenderFailed', undefined, error.in(source));
  }
  const bodyOf = (document: unknown): Body | undefined => {
    const body = objectSchema.safeParse(document).data;
    const name = body?.metadata.name || (mayGenerateName && body?.metadata.generateName);
    return name && ![name, body?.metadata.namespace ?? ''].some((part) => /^\.\.?$|[/%]/.test(part)) ? body : undefined;
  };
  return documents.map((document, index) => {
    const body = bodyOf(document);
    if (body) return body;
    const text = splitDocuments(manifest.toString()).find((each) => !readManifest(each).every(bodyOf));
    const template = /^# Source: ([\w./-]{1,200})$/m.exec(text ?? '')?.[1];
    const which = template ? `an object of ${template}` : `its object ${index + 1}`;
    const message = `${source} is invalid: ${which} lacks an apiVersion, a kind or a usable name. Correct the chart.`;
    return fail('RenderFailed', undefined, message);
  });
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
    const isNamespaced =
      defined.get(`${apiVersion}/${kind}`) ?? (isWellFormed ? (await kindOf(context, named))?.namespaced : undefined);
    if (isNamespaced === undefined) {
      fail(
        'MissingApi',
        named,
        `${describeObject(named)} needs the API ${apiVersion}, which the cluster does not serve for that kind. Install its CRD, or use a chart that fits the cluster.`,
      );
    }
    const namespace = isNamespaced ? metadata.namespace || context.release.namespace : undefined;
    return normalize({
      ref: { ...named, ...(namespace && { namespace }) },
      body: { ...body, metadata: { ...metadata, namespace } },
    });
  };
}
