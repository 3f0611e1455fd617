import { CatalogEntries, entryRevisionsOf, type CatalogEntry, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { HELM_STORAGE_TYPE } from '@belay/helm';
import {
  chartReference,
  describeReference,
  REFERENCE_KINDS,
  referencesOf,
  versionOf,
  type InputReader,
  type Reference,
} from '@belay/inputs';
import { formatKey, onlyVersion, type Cache, type KubeObject } from '@belay/k8s';
import { describeSource, offerOf, sourceOf } from '@belay/releases';
import { SourceWatches } from './source-watches';

/** Watches what Releases take their inputs from. Of ConfigMaps and Secrets it holds the versions, never the data. */
export class InputWatches implements InputReader {
  readonly source: InputReader['source'];
  readonly allows: InputReader['allows'];
  private readonly sources: SourceWatches;
  private readonly entries: Cache<CatalogEntry>;
  private readonly objects: Record<Reference['kind'], Cache<KubeObject>>;
  private readonly usersOfObject: (reference: string) => Release[];
  private readonly usersOfEntry: (name: string) => Release[];
  private readonly entriesUsing: (reference: string) => CatalogEntry[];

  constructor(app: App, releases: Cache<Release>) {
    this.entries = app.watch(CatalogEntries, { optional: true });
    this.objects = {
      ConfigMap: app.watch(REFERENCE_KINDS.ConfigMap, { trim: onlyVersion }),
      Secret: app.watch(REFERENCE_KINDS.Secret, { trim: onlyVersion, fieldSelector: `type!=${HELM_STORAGE_TYPE}` }),
    };
    this.sources = new SourceWatches(app, releases);
    this.source = (key) => this.sources.source(key);
    this.allows = (user, access) => this.sources.allows(user, access);
    this.usersOfObject = releases.index((release) => referencesOf(release).map(describeReference));
    this.usersOfEntry = releases.index(({ spec: { chart } }) => (chart.catalogRef ? [chart.catalogRef.name] : []));
    this.entriesUsing = this.entries.index((entry) =>
      [entry, ...entryRevisionsOf(entry)].flatMap(({ spec }) => {
        const reference = chartReference(spec.chart, app.settings.namespace);
        return reference ? [describeReference(reference)] : [];
      }),
    );
  }

  /** Calls back with the key of each Release whose inputs may have changed. */
  onChange(listener: (key: string) => void): void {
    const notify = (releases: Release[]): void => releases.forEach(({ metadata }) => listener(formatKey(metadata)));
    this.sources.onChange(notify);
    this.entries.onChange((change) => {
      if (change.type !== 'updated' || offerOf(change.previous) !== offerOf(change.object))
        notify(this.usersOfEntry(change.object.metadata.name));
    });
    for (const kind of ['ConfigMap', 'Secret'] as const) {
      this.objects[kind].onChange(({ object: { metadata } }) => {
        const reference = describeReference({ ...metadata, kind });
        notify(this.usersOfObject(reference));
        for (const entry of this.entriesUsing(reference)) notify(this.usersOfEntry(entry.metadata.name));
      });
    }
  }

  version(reference: Reference): string | undefined {
    const object = this.objects[reference.kind].cached(reference);
    return object && versionOf(object);
  }

  catalogEntry(name: string): CatalogEntry | undefined {
    return this.entries.cached({ name });
  }

  repositoryOf(release: Release): string | undefined {
    const [source, { chart }] = [sourceOf(release), release.spec];
    if (source) return describeSource(source);
    return (chart.catalogRef ? this.catalogEntry(chart.catalogRef.name)?.spec.chart : chart)?.repository;
  }
}
