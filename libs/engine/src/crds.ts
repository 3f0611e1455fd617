import type { Inventory } from '@belay/api';
import { describeObject, isCrd, readStoredCrds, type CrdFile } from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import { applyObjects, servedKind } from './actions/apply';
import { saveState, type EngineResult, type LockedRelease, type ReleaseContext } from './context';
import { fail, failureOf, rethrowAsFailure } from './failure';
import { inParallel, readObject } from './objects/api';
import { objectsOfCrdFiles } from './objects/manifest';
import { waitFor } from './objects/wait';
import { hasAllFields, planCrd, type CrdPolicy } from './rules/crds';
import { healthOf } from './rules/health';
import { at, listAt, type ChartObject } from './rules/object';
import { historyOf } from './store';

/** What the files of `crds/` would change. */
export interface CrdPlan {
  writes: ChartObject[];
  /** The CRDs that lack something that the chart's have, and that the policy or a missing permission leaves as they are. */
  outdated: string[];
  /** The names of all the chart's CRDs. */
  names: string[];
}

/** Makes no write. A CRD that cannot be brought up to date safely is a failure. */
export async function planCrds(
  context: ReleaseContext,
  files: readonly CrdFile[],
  policy: CrdPolicy,
  inventory: Inventory | undefined,
): Promise<EngineResult<CrdPlan>> {
  const result: CrdPlan = { writes: [], outdated: [], names: [] };
  const failure = await failureOf(async () => {
    const { client, storage, release, signal } = context;
    const objects = await objectsOfCrdFiles(context, files);
    if (objects.length === 0) return;
    const deployed = (await historyOf(context)).findLast(({ status }) => status === 'deployed');
    // Helm stores no subchart, so only the inventory knows the CRDs of those.
    const known = deployed
      ? [...(inventory?.crds ?? []), ...(await readStoredCrds(storage, deployed, { signal }))]
      : [];
    const mayUpdate = await client.can(
      { verb: 'patch', group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions' },
      { signal },
    );

    const actions = await inParallel(objects, async ({ ref, body }) => {
      const live = await readObject(context, ref).catch(async (error: unknown) => {
        // Discovery is open to all, so a tenant needs no permission on CRDs that an administrator has installed.
        const [group, kind] = [String(at(body, 'spec.group')), String(at(body, 'spec.names.kind'))];
        if (isCrd(ref) && isForbidden(error) && (await client.discoverAnyVersion(group, kind, { signal })))
          return 'served' as const;
        return rethrowAsFailure(error, release, ref);
      });
      if (live === 'served') return 'leave';
      if (!isCrd(ref)) return !live || policy === 'CreateReplace' ? 'write' : 'leave';
      const change = planCrd(
        body,
        live,
        policy === 'Upgrade' && !mayUpdate ? 'Create' : policy,
        known.includes(ref.name),
      );
      if (change.action === 'conflict') {
        fail(
          'CrdConflict',
          ref,
          `${describeObject(ref)} cannot be upgraded: ${change.why}. Update it by hand, or set spec.crds to Create.`,
        );
      }
      if (change.action !== 'leave') return 'write';
      return live && !hasAllFields(live, body) ? 'outdated' : 'leave';
    });
    result.names = objects.filter(({ ref }) => isCrd(ref)).map(({ ref }) => ref.name);
    result.writes = objects.filter((_, index) => actions[index] === 'write');
    result.outdated = objects.filter((_, index) => actions[index] === 'outdated').map(({ ref }) => ref.name);
  });
  return failure ? { ok: false, ...failure } : { ok: true, ...result };
}

/** Writes the CRDs, and waits until their kinds are served, since rendering reads the cluster's capabilities. */
export async function applyCrds(
  locked: LockedRelease,
  { writes, names }: CrdPlan,
  timeout: number,
): Promise<EngineResult> {
  const failure = await failureOf(async () => {
    const crds = writes.filter(({ ref }) => isCrd(ref));
    const options = { fence: async () => locked.assertLocked(), timeout };
    await applyObjects(locked, crds, options);
    const [unready] = await waitFor(locked, crds, locked.clock.now() + 60_000, ({ ref }, live) =>
      healthOf(ref, live, locked.clock.now()),
    );
    if (unready)
      fail('ObjectRefused', unready.ref, `${describeObject(unready.ref)} is not served: ${unready.health.why}.`);
    for (const { body } of crds) {
      for (const version of listAt(body, 'spec.versions').filter((each) => at(each, 'served'))) {
        const apiVersion = [at(body, 'spec.group'), at(version, 'name')].join('/');
        await servedKind(locked, { apiVersion, kind: String(at(body, 'spec.names.kind')), name: '' });
      }
    }
    await applyObjects(
      locked,
      writes.filter(({ ref }) => !isCrd(ref)),
      options,
    );

    const { inventory = { everDeployed: false, objects: [] } } = locked.state;
    const all = [...new Set([...(inventory.crds ?? []), ...names])];
    if (all.length > (inventory.crds?.length ?? 0)) await saveState(locked, { inventory: { ...inventory, crds: all } });
  });
  return failure ? { ok: false, ...failure } : { ok: true };
}
