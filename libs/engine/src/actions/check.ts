import type { Permission } from '@belay/api';
import { groupOf, isCrd, objectId } from '@belay/helm';
import { ApiError } from '@belay/k8s';
import type { EngineOptions, ReleaseContext } from '../context';
import { rethrowAsFailure, StepFailed } from '../failure';
import { applyObject, inParallel, kindOf } from '../objects/api';
import type { RevisionContents } from '../objects/manifest';
import { autoscaledIn } from '../rules/field-owners';
import { isDeletedBy } from '../rules/hooks';
import { at, isBuiltIn, typeOf, type LiveObject } from '../rules/object';
import { classifyRefusal, isIncurable } from '../rules/refusal';
import { planFor, recreatable } from './apply';

const WRITE_VERBS = ['get', 'create', 'patch'];

/**
 * Tries each change in a server-side dry run, and fails on a refusal that nothing before the real request could cure.
 * Returns the ids of the objects that would be deleted and made again.
 */
export async function checkObjects(
  context: ReleaseContext,
  contents: RevisionContents,
  live: ReadonlyMap<string, LiveObject | undefined>,
  options: EngineOptions & { hookJobs: boolean },
): Promise<Set<string>> {
  const { objects, hooks } = contents;
  const { hookJobs } = options;
  const autoscaled = autoscaledIn(objects);
  const mayRecreate = recreatable(context, options);
  const crds = [...objects, ...hooks].filter(({ ref }) => isCrd(ref));
  const defined = new Set(crds.map(({ body }) => [at(body, 'spec.group'), at(body, 'spec.names.kind')].join('/')));
  const recreated = new Set<string>();

  await inParallel(objects, async (object) => {
    const { ref } = object;
    const kind = await kindOf(context, ref);
    const found = live.get(objectId(ref));
    if (!kind || found?.metadata.deletionTimestamp) return;
    const { body, managedFields } = planFor(object, found, autoscaled);
    try {
      await applyObject(context, kind, body, found, true);
    } catch (error) {
      const refusal = classifyRefusal(error);
      if (refusal?.type === 'immutable' && found && (await mayRecreate(object, found)))
        return void recreated.add(objectId(ref));
      // A webhook may be down until this very revision has been applied.
      if (!refusal && !(error instanceof ApiError)) throw error;
      const ownSchema = !isBuiltIn(ref) && (hookJobs || defined.has(typeOf(ref)));
      if (refusal && isIncurable(refusal, { hookJobs, ownSchema, fieldOwners: managedFields !== undefined })) {
        rethrowAsFailure(error, context.release, ref);
      }
    }
  });
  return recreated;
}

/** Fails with every permission that is missing for these objects and hooks, if any is. */
export async function checkPermissions(context: ReleaseContext, { objects, hooks }: RevisionContents): Promise<void> {
  const { client, signal } = context;
  const needed = new Map<string, Permission>();
  const needs = [
    ...objects.map(({ ref }) => ({ ref, verbs: WRITE_VERBS })),
    ...hooks.map((hook) => ({
      ref: hook.ref,
      verbs: [...WRITE_VERBS, ...(isDeletedBy(hook, 'before-hook-creation') ? ['delete'] : [])],
    })),
  ];
  for (const { ref, verbs } of needs) {
    const kind = await kindOf(context, ref);
    for (const verb of kind ? verbs : []) {
      const permission = {
        verb,
        group: groupOf(ref),
        resource: kind?.plural ?? '',
        ...(ref.namespace && { namespace: ref.namespace }),
      };
      needed.set(JSON.stringify(permission), permission);
    }
  }
  const answers = await inParallel([...needed.values()], async (permission) =>
    (await client.can(permission, { signal })) ? [] : [permission],
  );
  const permissions = answers.flat();
  const [permission] = permissions;
  if (!permission) return;

  const verbsOf = new Map<string, string[]>();
  for (const { verb, group, resource, namespace } of permissions) {
    const where = `${group ? `${resource}.${group}` : resource} in ${namespace ? `namespace ${namespace}` : 'the cluster'}`;
    verbsOf.set(where, [...(verbsOf.get(where) ?? []), verb]);
  }
  const list = [...verbsOf].map(([where, verbs]) => `${verbs.join(', ')} on ${where}`).join('; ');
  const advice = permissions.some(({ namespace }) => !namespace)
    ? ' A chart with cluster-wide objects belongs in a trusted namespace.'
    : '';
  const user = client.transport.options.impersonate;
  const cause = { type: 'PermissionMissing', ...(user && { user }), permission } as const;
  throw new StepFailed({
    cause,
    permissions,
    message: `The chart needs permissions that its identity lacks: ${list}.${advice}`,
  });
}
