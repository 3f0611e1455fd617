import { CatalogEntries } from '@belay/api';
import { done, requeueAfter, type App, type Result } from '@belay/controller';
import type { Log } from '@belay/k8s';
import { conditionsFor, sentence } from '@belay/releases';
import { crdNameOf, isRefusal } from '../crd';
import { writeCrd } from './actions/write-crd';
import { CHECK_EVERY, type ChartSchemas } from './chart-schemas';
import { decide, type EntryStatusUpdate, type Facts } from './decide';
import { observe } from './observe';

const SOON = 250;

/** Entries are few, so there is no cached check. Nothing here ever deletes. */
export async function reconcile(app: App, schemas: ChartSchemas, name: string, log: Log): Promise<Result> {
  const facts = await observe(app, schemas, name);
  if (!facts) return done;
  const decision = decide(facts);
  if (decision.action === 'report') return updateStatus(app, facts, decision.status);

  try {
    await writeCrd(app.client, facts, decision.chartSchema);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const message = `Cannot write CRD ${crdNameOf(facts.entry)}: ${sentence(error.message)}`;
    return updateStatus(app, facts, { state: 'retrying', reason: 'KindRefused', message });
  }
  log.info({ crd: crdNameOf(facts.entry) }, 'wrote the CRD');
  return requeueAfter(SOON);
}

async function updateStatus(app: App, { entry, chartSchema, now }: Facts, update: EntryStatusUpdate): Promise<Result> {
  const isReady = update.state === 'ready';
  const chart = chartSchema.ok &&
    isReady && { chartName: chartSchema.chart.name, chartVersion: chartSchema.chart.version };
  const observedGeneration = entry.metadata.generation ?? 0;
  await app.client.patchStatus(CatalogEntries, entry, (live) => {
    if (live.metadata.generation !== observedGeneration) return undefined;
    const conditions = conditionsFor(live, update, now);
    return { ...live, status: { ...live.status, ...chart, observedGeneration, conditions } };
  });
  if (update.state === 'working') return requeueAfter(SOON);
  return requeueAfter(isReady || update.isPermanent ? CHECK_EVERY : app.settings.recheck);
}
