import type { Permission } from '@belay/api';
import { causeOfError, inTurn, objectId, readTexts, type Revision, type RevisionTexts } from '@belay/helm';
import { ApiError, Unreachable, type ObjectRef } from '@belay/k8s';
import { ZodError } from 'zod';
import type { ReleaseContext } from '../context';
import { failureOf, StepFailed } from '../failure';
import { compileRules, healthIn, type HealthOptions } from '../health-rules';
import { inParallel, readObject } from '../objects/api';
import { deeperReason } from '../objects/explain';
import { servedObjectsOf } from '../objects/manifest';
import { withStored } from '../objects/revision';
import { ttlOf } from '../rules/normalize';
import { typeOf } from '../rules/object';
import { compileSelectors } from '../selector';
import { hasStatus, isWatchedWhole } from './watches';

/** An object that is not known to be healthy. */
export type Finding = { ref: ObjectRef } & (
  | { state: 'missing' }
  | { state: 'waiting' | 'failed' | 'unreadable'; why: string }
  | { state: 'denied'; permission: Permission }
);

/** When a finding about an object says nothing of a revision's health. */
export type Excuse = 'always' | 'if missing';

/** The Pods of only so many workloads are read to explain them. */
const EXPLAINED = 3;
const IGNORE = 'spec.health.ignore';

/** What is wrong with the targets and the rules, if anything. */
export function whyInvalid({ ignore = [], rules }: HealthOptions): string | undefined {
  try {
    compileSelectors(ignore, IGNORE);
    compileRules(rules);
    return undefined;
  } catch (error) {
    if (error instanceof StepFailed) return error.message;
    throw error;
  }
}

/** Whether a watch cannot judge an object of this type, which must then be read whenever it changes. */
export function needsReading(type: Pick<ObjectRef, 'apiVersion' | 'kind'>, rules: HealthOptions['rules']): boolean {
  const hasRule = rules?.some(({ group = '', kind }) => `${group}/${kind}` === typeOf(type)) ?? false;
  return hasRule || (hasStatus(type) && !isWatchedWhole(type));
}

/**
 * Reads the objects live, and judges them as a wait does. The rules must be valid. `explain` says for which states the
 * Pods of a workload are asked too.
 */
export async function readHealth(
  context: ReleaseContext,
  objects: readonly ObjectRef[],
  { rules, explain = [] }: Pick<HealthOptions, 'rules'> & { explain?: readonly Finding['state'][] },
): Promise<Finding[]> {
  if (objects.length === 0) return [];
  const healthOf = healthIn(context, { rules });
  const read = await inParallel(objects, async (ref): Promise<Finding[]> => {
    try {
      const live = await readObject(context, ref);
      if (!live) return [{ ref, state: 'missing' }];
      const health = await healthOf(ref, live);
      return health.state === 'ready' ? [] : [{ ref, ...health }];
    } catch (error) {
      ignoreTrouble(error);
      const { permission } = causeOfError(error);
      // The server's message is not used, because a conversion webhook may quote the object.
      const why = error instanceof ApiError ? `${error.status} ${error.reason}` : 'no usable answer';
      return [permission ? { ref, state: 'denied', permission } : { ref, state: 'unreadable', why }];
    }
  });
  const findings = read.flat();
  for (const finding of findings.filter(({ state }) => explain.includes(state)).slice(0, EXPLAINED)) {
    // The object is read again, because holding all of them until now could take any amount of memory.
    const reason = await readObject(context, finding.ref)
      .then((live) => live && deeperReason(context, finding.ref, live))
      .catch(ignoreTrouble);
    if (reason && 'why' in finding) finding.why += `; ${reason}`;
  }
  return findings;
}

function ignoreTrouble(error: unknown): undefined {
  if (!(error instanceof ApiError || error instanceof Unreachable || error instanceof ZodError)) throw error;
  return undefined;
}

/**
 * Finds, by their ids, those of the objects that the revision does not have or that `ignore` selects, and the Jobs
 * that their TTL may remove. A revision that cannot be decoded excuses none.
 */
export async function readExcuses(
  context: ReleaseContext,
  revision: Revision,
  objects: readonly ObjectRef[],
  ignore: HealthOptions['ignore'] = [],
): Promise<Map<string, Excuse>> {
  const excuses = new Map<string, Excuse>();
  const isIgnored = compileSelectors(ignore, IGNORE);
  const read = (): Promise<RevisionTexts | undefined> => readTexts(context.storage, revision, context);
  await failureOf(() =>
    withStored(context, read, async ({ manifest }) => {
      const { objects: served, unserved } = await servedObjectsOf(context, manifest);
      // Nobody can tell whether a kind that is not served has namespaces.
      const clusterWide = unserved.map((object) => ({ ...object, ref: { ...object.ref, namespace: undefined } }));
      const byId = new Map([...served, ...unserved, ...clusterWide].map((object) => [objectId(object.ref), object]));
      for (const id of objects.map(objectId)) {
        const object = byId.get(id);
        if (!object || (await inTurn(() => isIgnored(object)))) excuses.set(id, 'always');
        else if (ttlOf(object) !== undefined) excuses.set(id, 'if missing');
      }
    }),
  );
  return excuses;
}
