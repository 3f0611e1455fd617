// A parsed revision can take a hundred megabytes. It is held only while it is planned or applied, under a budget, and
// an operation that waits keeps just its outline.
import { deserialize, serialize } from 'node:v8';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { inTurn, isSmall, MemoryBudget, memoryFor, type ManifestText, type RevisionTexts } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { EngineOptions, ReleaseContext } from '../context';
import type { HookStep } from '../rules/hooks';
import { ttlOf } from '../rules/normalize';
import type { ChartObject } from '../rules/object';
import { compileSelectors } from '../selector';

const parsed = new MemoryBudget(96);

/** A smaller body is not worth compressing. */
const COMPACT_FROM = 4096;

/** What the steps other than the apply need of a revision. */
export interface Outline {
  hooks: HookStep[];
  objects: { ref: ObjectRef; hasTtl: boolean; isIgnored: boolean }[];
  /** The Jobs with a TTL, which are applied once more. */
  jobs: ChartObject[];
}

export function textsOf({ manifest, hooks }: RevisionTexts): string[] {
  return [manifest, ...hooks.map((hook) => hook.manifest)];
}

/** Runs `work`, which parses these texts, once there is memory for that. */
export function whileParsed<T>(
  { release, signal }: ReleaseContext,
  size: readonly ManifestText[] | number,
  work: () => Promise<T>,
): Promise<T> {
  return parsed.use(release.namespace, signal, typeof size === 'number' ? size : memoryFor(size), work);
}

/** As `whileParsed`, for a stored revision. A large one is read twice, so that it takes no memory while it waits. */
export async function withStored<T>(
  context: ReleaseContext,
  read: () => Promise<RevisionTexts | undefined>,
  work: (texts: RevisionTexts) => Promise<T>,
): Promise<T | undefined> {
  const first = await read().then((texts) => {
    const bytes = texts && memoryFor(textsOf(texts));
    return bytes === undefined || isSmall(bytes) ? texts : bytes;
  });
  if (typeof first !== 'number') return first && work(first);
  return whileParsed(context, first, async () => {
    const texts = await read();
    return texts && work(texts);
  });
}

export async function outlineOf(
  { objects, hooks }: { objects: readonly ChartObject[]; hooks: readonly HookStep[] },
  { health }: Pick<EngineOptions, 'health'> = {},
): Promise<Outline> {
  const isIgnored = compileSelectors(health?.ignore ?? [], 'spec.health.ignore');
  const outline: Outline = { hooks: [], objects: [], jobs: [] };
  for (const hook of hooks) outline.hooks.push(await compact(hook));
  for (const object of objects) {
    const hasTtl = ttlOf(object) !== undefined;
    outline.objects.push({ ref: object.ref, hasTtl, isIgnored: await inTurn(() => isIgnored(object)) });
    if (hasTtl) outline.jobs.push(await compact(object));
  }
  return outline;
}

/** The same object, with a body that is kept compressed whenever nothing uses it. */
export function compact<T extends ChartObject>({ body, ...rest }: T): Promise<T> {
  return inTurn(() => {
    const bytes = serialize(body);
    // Even a small body is copied, because its strings are slices that would keep its whole document alive.
    if (bytes.length < COMPACT_FROM) return { ...rest, body: deserialize(bytes) as unknown } as unknown as T;
    // The buffer that zlib returns is a view of a larger one.
    return withBody(rest, new Uint8Array(deflateRawSync(bytes, { level: 1 }))) as unknown as T;
  });
}

function withBody(rest: object, compressed: Uint8Array): object {
  let cached: WeakRef<object> | undefined;
  return {
    ...rest,
    get body(): object {
      const body = cached?.deref() ?? (deserialize(inflateRawSync(compressed)) as object);
      cached = new WeakRef(body);
      return body;
    },
  };
}
