import { CatalogEntries, pluralOf } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, isTerminating } from '@belay/k8s';
import { crdNameOf } from '../crd';
import type { ChartSchemas } from './chart-schemas';
import type { Facts } from './decide';

/** Returns undefined if the entry is gone or being deleted. */
export async function observe({ client, clock }: App, schemas: ChartSchemas, name: string): Promise<Facts | undefined> {
  const entry = await client.get(CatalogEntries, { name });
  if (!entry || isTerminating(entry)) return undefined;
  const chartSchema = await schemas.of(entry);
  const crd = await client.get(CustomResourceDefinitions, { name: crdNameOf(entry) });
  const mayWatch = await client.can({ verb: 'watch', group: entry.spec.group, resource: pluralOf(entry.spec) });
  return { entry, chartSchema, crd, mayWatch, now: clock.now() };
}
