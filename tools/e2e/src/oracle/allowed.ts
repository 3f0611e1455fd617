// Every way in which the engine may differ from Helm. Any other difference is a bug in the engine.
import { isDeepStrictEqual } from 'node:util';
import { readManifest } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { isValues } from '@belay/values';
import { differingFields, type Difference } from './compare';
import type { Step } from './scenario';
import { idOf, type Fields, type Snapshot, type StoredHook, type StoredRevision } from './snapshot';

/** A step, and what it left on both clusters. */
export interface StepResult {
  release: Key;
  step: Step;
  helm: Snapshot;
  engine: Snapshot;
  previous?: StepResult;
  /** Whether Helm 3, which applies client-side, has taken a step so far. */
  hasHelm3: boolean;
  /** The fields, as `id: a.b`, in which two renderings of a chart by helm differ. */
  random: ReadonlySet<string>;
}

type Rule = (difference: Difference, result: StepResult) => boolean;

export const ALLOWED = {
  'a revision has labels of the engine': ({ part, path }) =>
    part === 'revisions' && /^secret\.labels\.belay\.dev\/(?:engine|pre-install)$/.test(path.join('.')),

  'a failure is described in other words': ({ part, subject, path }, { engine }) =>
    part === 'revisions' &&
    path.join('.') === 'info.description' &&
    engine.revisions[subject]?.info.status === 'failed',

  // Helm stores nothing more once a hook of a rollback or an uninstall has started to fail.
  'a failed hook leaves no revision pending, and no hook running': (difference, result) => {
    const { part, subject, path, engine } = difference;
    const number = subject.replace('revision ', '');
    const status = result.helm.revisions[number]?.info.status;
    if (status !== 'pending-rollback' && status !== 'uninstalling') return false;
    return part === 'revisions' && path[2] === 'last_run' ? true : engine === 'failed';
  },

  'a refusal is found before a revision is stored': ({ part, engine }, result) =>
    result.helm.error !== undefined &&
    result.engine.error !== undefined &&
    result.engine.writes.length === 0 &&
    differingFields(result.previous?.engine.objects ?? {}, result.engine.objects).length === 0 &&
    (part === 'objects' || engine === undefined),

  // Helm deletes what is left of the first pre-delete hook, and only then stores the new status.
  'an uninstall is stored before it deletes a hook': ({ part, subject }, { helm, engine }) => {
    const firstTwo = helm.writes.slice(0, 2);
    const isSwapped = isDeepStrictEqual(firstTwo.toReversed(), engine.writes.slice(0, 2));
    const isAmong = firstTwo.some(({ object }) => object === subject);
    return part === 'writes' && firstTwo[1]?.verb === 'uninstalling' && isSwapped && isAmong;
  },

  'an object that stays as it is gets no write': ({ part, subject, helm }, result) =>
    part === 'writes' &&
    helm === 'apply' &&
    result.previous?.helm.objects[subject] !== undefined &&
    isDeepStrictEqual(result.previous.helm.objects[subject], result.helm.objects[subject]) &&
    !result.engine.writes.some(({ object }) => object === subject),

  'pruning goes by the inventory': (difference, result) => {
    const { part, subject, helm, engine } = difference;
    if (part === 'objects') return isLeftByHelm(subject, result);
    return part === 'writes' && isRemoval(helm ?? engine) && isLeftByHelm(subject, helm ? result.previous : result);
  },

  // Helm sorts documents, so it deletes a List last. The inventory has only objects.
  "an uninstall deletes a List's items with the others of their kind": ({ part, subject }, result) => {
    if (part !== 'writes' || result.step.do !== 'uninstall') return false;
    const manifest = Object.values(result.previous?.helm.revisions ?? {}).at(-1)?.manifest ?? '';
    const lists = manifest.split(/^(?=---$)/m).filter((document) => /^kind: \w*List$/m.test(document));
    const items = objectsIn(lists.join(''), result.release);
    const deletedBy = ({ writes }: Snapshot): string[] =>
      writes.flatMap(({ verb, object }) => (verb === 'delete' ? object : []));
    const byBoth = deletedBy(result.helm).filter((id) => deletedBy(result.engine).includes(id));
    const otherKinds = (side: Snapshot): unknown[] =>
      deletedBy(side).flatMap((id) => (byBoth.includes(id) && !(id in items) ? id.split(' ')[0] : []));
    const isSameOrder = isDeepStrictEqual(otherKinds(result.helm), otherKinds(result.engine));
    return lists.length > 0 && byBoth.includes(subject) && isSameOrder;
  },

  'pruning spares an object that has become a hook': ({ subject, helm }, result) =>
    hookOf(subject, result) !== undefined &&
    lastResult(result, ({ previous }) => previous !== undefined && subject in listedBy(previous)) !== undefined &&
    (helm === 'delete hook' || !(subject in result.helm.objects)),

  'a volume, a claim, a Namespace or a CRD is kept': ({ part, subject, helm, engine }, result) =>
    HOLDS_DATA.test(subject) &&
    lastResult(result.previous, (each) => subject in listedBy(each)) !== undefined &&
    !(subject in result.helm.objects) &&
    (part === 'writes' ? isRemoval(helm) : helm === undefined && engine !== undefined) &&
    // An uninstall deletes the claims that its revision has.
    !(result.step.do === 'uninstall' && subject.startsWith('Persistent') && subject in listedBy(result.previous)),

  'a hook that holds data, or is marked keep, is updated in place': ({ part, subject, helm, engine }, result) => {
    const isKept = HOLDS_DATA.test(subject) || hookOf(subject, result)?.manifest.includes('helm.sh/resource-policy');
    if (!isKept || !hookOf(subject, result)) return false;
    return part === 'writes' ? helm !== undefined || engine === 'update hook' : !(subject in result.helm.objects);
  },

  'a finished hook Job or Pod is replaced, whatever its policy': ({ part, subject, helm, engine }, result) =>
    part === 'writes' &&
    /^(?:Job|Pod) /.test(subject) &&
    hookOf(subject, result)?.delete_policies?.includes('before-hook-creation') === false &&
    (helm === 'update hook' || engine === 'delete hook' || engine === 'create hook') &&
    result.helm.writes.some(({ verb, object }) => verb === 'update hook' && object === subject),

  'a second install runs no hook again that is only for the first': ({ part, subject, path }, result) => {
    const stored =
      part === 'revisions' && path[0] === 'hooks' && result.helm.revisions[subject]?.hooks[Number(path[1])];
    const id = stored ? idOf(stored, result.release) : subject;
    const wasSkipped = (each: StepResult): boolean => {
      const events = hookOf(id, each)?.events ?? [];
      const isSecond = each.step.do === 'install' && lastResult(each.previous, hasPassedPreInstall) !== undefined;
      return isSecond && events.includes('pre-install') && !events.includes('pre-upgrade');
    };
    // What Helm's run left, or deleted, shows in later steps too.
    return lastResult(result, wasSkipped) !== undefined;
  },

  'a Job gets its TTL once its outcome is known': ({ part, subject, path, engine }, result) => {
    const job =
      listedBy(result)[subject] ?? objectsIn(hookOf(subject, result)?.manifest ?? '', result.release)[subject];
    if (fieldAt(job, ['f:spec', 'f:ttlSecondsAfterFinished']) === undefined) return false;
    if (part === 'writes') return engine === 'apply' || engine === 'update hook';
    return result.engine.error !== undefined && path.join().endsWith('ttlSecondsAfterFinished');
  },

  'stringData is applied as data': ({ part, subject, path: [field = ''] }, result) =>
    part === 'managers' &&
    /^helm Apply\tf:(?:data|stringData)\b/.test(field) &&
    renderingsOf(subject, result).some(({ kind, stringData }) => kind === 'Secret' && stringData !== undefined),

  'a key that leaves stringData leaves the Secret': ({ part, subject, path: [field, key = ''], engine }, result) => {
    const hasKey = (secret: Fields | undefined): boolean => fieldAt(secret, ['f:stringData', `f:${key}`]) !== undefined;
    const isGone = part === 'objects' && field === 'data' && engine === undefined;
    return isGone && renderingsOf(subject, result).some(hasKey) && !hasKey(listedBy(result)[subject]);
  },

  'a null is not applied': ({ part, subject, path: [field = ''] }, result) => {
    const steps = field.split('\t').slice(1);
    const isNull = (value: unknown): boolean =>
      isValues(value) ? Object.keys(value).length > 0 && Object.values(value).every(isNull) : value === null;
    return part === 'managers' && renderingsOf(subject, result).some((object) => isNull(fieldAt(object, steps)));
  },

  "the fields of client-side Helm become the applier's": ({ part }, { hasHelm3 }) => part === 'managers' && hasHelm3,

  'the chart renders random text': ({ part, subject, path }, { release, random, helm, engine }) => {
    if (part === 'objects') return random.has(`${subject}: ${path.join('.')}`);
    if (random.size === 0 || part !== 'revisions' || !['manifest', 'name'].includes(path.at(-1) ?? '')) return false;
    // A hook's name is stored beside its manifest.
    const manifestOf = ({ revisions: { [subject]: revision } }: Snapshot): string =>
      (path[0] === 'hooks' ? revision?.hooks[Number(path[1])] : revision)?.manifest ?? '';
    const fields = fieldsThatDiffer(manifestOf(helm), manifestOf(engine), release);
    if (path.at(-1) === 'name' && !fields.some((field) => field.endsWith(': metadata.name'))) return false;
    return fields.length > 0 && fields.every((field) => random.has(field));
  },
} satisfies Record<string, Rule>;

export type Allowance = keyof typeof ALLOWED;

export function allowanceFor(difference: Difference, result: StepResult): Allowance | undefined {
  return (Object.keys(ALLOWED) as Allowance[]).find((name) => ALLOWED[name](difference, result));
}

/** As `id: a.b`, with `stringData` named as the API server stores it. A name that differs loses its last word. */
export function fieldsThatDiffer(one: string, other: string, release: Key): string[] {
  if (one === other) return [];
  const [left, right] = [objectsIn(one, release), objectsIn(other, release)];
  const paired = (objects: Record<string, Fields>, others: Record<string, Fields>): Fields =>
    Object.fromEntries(
      Object.entries(objects).map(([id, each]) => [id in others ? id : id.replace(/-\w+$/, '-'), each]),
    );
  return differingFields(paired(left, right), paired(right, left)).map(
    ({ path: [id, ...path] }) => `${id}: ${path.join('.').replace(/^stringData\./, 'data.')}`,
  );
}

const HOLDS_DATA = /^(?:PersistentVolume(?:Claim)?|Namespace|CustomResourceDefinition) /;

function isRemoval(verb: unknown): boolean {
  return verb === 'prune' || verb === 'delete';
}

/** Helm prunes against one manifest, so after a failure it forgets objects. */
function isLeftByHelm(id: string, result: StepResult | undefined): boolean {
  if (!result || !(id in result.helm.objects) || id in result.engine.objects) return false;
  const hasFailed = lastResult(result.previous, ({ helm }) => helm.error !== undefined) !== undefined;
  const isRemoved = result.engine.writes.some(({ verb, object }) => object === id && isRemoval(verb));
  return isLeftByHelm(id, result.previous) || (hasFailed && isRemoved && !(id in listedBy(result)));
}

function hasPassedPreInstall({ helm }: StepResult): boolean {
  return helm.error !== undefined && helm.writes.some(({ verb }) => verb === 'apply');
}

/** This result or the latest before it for which `matches` holds. */
function lastResult(result: StepResult | undefined, matches: (each: StepResult) => boolean): StepResult | undefined {
  return !result || matches(result) ? result : lastResult(result.previous, matches);
}

/** Helm's revisions after this step and after each earlier one, the newest first. */
function revisionsOf(result: StepResult | undefined): StoredRevision[] {
  return result ? [...Object.values(result.helm.revisions).reverse(), ...revisionsOf(result.previous)] : [];
}

/** The objects in the manifest of Helm's newest revision. */
function listedBy(result: StepResult | undefined): Record<string, Fields> {
  return result ? objectsIn(Object.values(result.helm.revisions).at(-1)?.manifest ?? '', result.release) : {};
}

function hookOf(id: string, result: StepResult): StoredHook | undefined {
  return revisionsOf(result)
    .flatMap(({ hooks }) => hooks)
    .find((hook) => idOf(hook, result.release) === id);
}

function renderingsOf(id: string, result: StepResult): Fields[] {
  const manifests = revisionsOf(result).flatMap(({ manifest, hooks }) => [manifest, ...hooks.map((h) => h.manifest)]);
  return manifests.flatMap<Fields>((manifest) => objectsIn(manifest, result.release)[id] ?? []);
}

/** A real chart's manifest is megabytes of YAML, and is asked about for each difference. */
const parsed = new Map<string, Fields[]>();

function objectsIn(manifest: string, release: Key): Record<string, Fields> {
  const objects = parsed.get(manifest) ?? (readManifest(manifest) as Fields[]);
  parsed.set(manifest, objects);
  return Object.fromEntries(
    objects.map((object) => [idOf({ ...(object.metadata as Key), kind: String(object.kind) }, release), object]),
  );
}

/** The value at a path in the notation of `managedFields`. */
function fieldAt(value: unknown, [step, ...rest]: string[]): unknown {
  if (step === undefined) return value;
  if (step.startsWith('f:')) return isValues(value) ? fieldAt(value[step.slice(2)], rest) : undefined;
  if (!step.startsWith('k:') || !Array.isArray(value)) return undefined;
  const key = Object.entries(JSON.parse(step.slice(2)) as Fields);
  const item = (value as Fields[]).find((each) => key.every(([name, part]) => (each[name] ?? part) === part));
  return fieldAt(item, rest);
}
