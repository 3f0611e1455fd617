import {
  Approvals,
  CatalogEntries,
  instancesOf,
  pluralOf,
  Releases,
  type Approval,
  type CatalogEntry,
} from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, isTerminating, type Cache, type CustomResourceDefinition } from '@belay/k8s';
import { approvalNameOf, releasesOfEntry } from '@belay/rollout';
import { crdNameOf } from '../crd';
import type { InstanceCaches } from '../instances/start';
import type { Refusals } from './actions/update-member';
import type { ChartSchemas } from './chart-schemas';
import type { Facts } from './decide';
import { chartsInUse } from './revisions';
import type { Members } from './rollout';

export interface EntryContext extends InstanceCaches {
  app: App;
  entries: Cache<CatalogEntry>;
  crds: Cache<CustomResourceDefinition>;
  approvals: Cache<Approval>;
  schemas: ChartSchemas;
  refusals: Refusals;
}

/** Returns undefined if the entry is gone or being deleted. */
export async function observe(context: EntryContext, name: string): Promise<Facts | undefined> {
  const { client, clock } = context.app;
  const entry = await client.get(CatalogEntries, { name });
  if (!entry || isTerminating(entry)) return undefined;
  const chartSchema = await context.schemas.of(entry, chartsInUse(entry, context.releasesOf(entry.spec)));
  const crd = await client.get(CustomResourceDefinitions, { name: crdNameOf(entry) });
  const mayWatch = await client.can({ verb: 'watch', group: entry.spec.group, resource: pluralOf(entry.spec) });
  return { entry, chartSchema, crd, mayWatch, now: clock.now() };
}

/** Returns undefined if the caches cannot tell. */
export function observeCached(context: EntryContext, name: string): Facts | undefined {
  const entry = context.entries.cached({ name });
  const chartSchema = entry && context.schemas.known(entry, chartsInUse(entry, context.releasesOf(entry.spec)));
  if (!chartSchema) return undefined;
  const crd = context.crds.cached({ name: crdNameOf(entry) });
  return { entry, chartSchema, crd, mayWatch: true, now: context.app.clock.now() };
}

/** Returns undefined until the instances of the kind have been listed. */
export function cachedMembers(context: EntryContext, { spec }: CatalogEntry): Members | undefined {
  const instances = context.kinds.get(spec)?.instances;
  return instances?.isSynced ? { instances: instances.all(), releases: context.releasesOf(spec) } : undefined;
}

export async function liveMembers(
  { client }: App,
  entry: CatalogEntry,
  crd: CustomResourceDefinition,
): Promise<Members> {
  const releases = (await client.listIfServed(Releases, releasesOfEntry(entry))) ?? [];
  return { releases, instances: await client.list(instancesOf(crd)) };
}

export function watchApprovals(app: App): Cache<Approval> {
  return app.watch(Approvals, { namespace: app.settings.namespace, optional: true });
}

/** A plan's id is never used twice, so a stale Approval starts nothing that was not approved. */
export function approvedPlanOf({ app, approvals }: EntryContext, { metadata }: CatalogEntry): string | undefined {
  const name = approvalNameOf(CatalogEntries.kind, metadata.name);
  return approvals.cached({ namespace: app.settings.namespace, name })?.spec.plan;
}
