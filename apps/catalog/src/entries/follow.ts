import { CatalogEntries, pluralOf, type CatalogEntry } from '@belay/api';
import { requeueAfter, done, type App, type Result, type ReconcileContext } from '@belay/controller';
import { CustomResourceDefinitions, isTerminating, type Cache, type CustomResourceDefinition } from '@belay/k8s';
import { conditionsFor, sentence } from '@belay/releases';
import { crdNameOf } from '../crd';
import { isRefusal } from '../refusal';
import { decide, type Facts, type Saying } from './decide';
import { CHECK_EVERY, Offers } from './offers';
import { writeCrd } from './write-crd';

const SOON = 250;

/** Keeps a CRD for each CatalogEntry. Entries are few, so every pass reads live. Nothing here ever deletes. */
export function followEntries(app: App, entries: Cache<CatalogEntry>, crds: Cache<CustomResourceDefinition>): void {
  const { client, clock, settings } = app;
  const offers = new Offers(app);

  async function observe(name: string): Promise<Facts | undefined> {
    const entry = await client.get(CatalogEntries, { name });
    if (!entry || isTerminating(entry)) return undefined;
    const offer = await offers.of(entry);
    const crd = await client.get(CustomResourceDefinitions, { name: crdNameOf(entry) });
    const mayWatch = await client.can({ verb: 'watch', group: entry.spec.group, resource: pluralOf(entry.spec) });
    return { entry, offer, crd, mayWatch, now: clock.now() };
  }

  async function report({ entry, offer, now }: Facts, saying: Saying): Promise<Result> {
    const chart = offer.ok &&
      saying.state === 'ready' && { chartName: offer.chart.name, chartVersion: offer.chart.version };
    const observedGeneration = entry.metadata.generation ?? 0;
    await client.patchStatus(CatalogEntries, entry, (live) =>
      live.metadata.generation === observedGeneration
        ? {
            ...live,
            status: { ...live.status, ...chart, observedGeneration, conditions: conditionsFor(live, saying, now) },
          }
        : undefined,
    );
    if (saying.state === 'working') return requeueAfter(SOON);
    return requeueAfter(saying.state === 'ready' || saying.reason === 'InvalidSchema' ? CHECK_EVERY : settings.recheck);
  }

  async function reconcile(name: string, { log }: ReconcileContext): Promise<Result> {
    const facts = await observe(name);
    if (!facts) return done;
    const decision = decide(facts);
    if (decision.action === 'report') return report(facts, decision.saying);
    try {
      await writeCrd(client, facts, decision.offer);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const message = `Cannot write CRD ${crdNameOf(facts.entry)}: ${sentence(error.message)}`;
      return report(facts, { state: 'retrying', reason: 'KindRefused', message });
    }
    log.info({ crd: crdNameOf(facts.entry) }, 'wrote the CRD');
    return requeueAfter(SOON);
  }

  const queue = app.queue({
    name: 'entries',
    keys: () => entries.all().map(({ metadata }) => metadata.name),
    reconcile,
  });
  const entriesFor = entries.index((entry) => [crdNameOf(entry)]);
  entries.onChange((change) => {
    const { name, generation } = change.object.metadata;
    if (change.type !== 'updated' || change.previous.metadata.generation !== generation) queue.add(name);
  });
  crds.onChange(({ object }) => entriesFor(object.metadata.name).forEach(({ metadata }) => queue.add(metadata.name)));
  offers.onChange(entries, (name) => queue.add(name));
}
