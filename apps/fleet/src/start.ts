import { Approvals, ReleaseSets, SET_LABEL } from '@belay/api';
import { OwnNamespace, type App } from '@belay/controller';
import { formatKey, type KubeObject } from '@belay/k8s';
import { ChartVersions } from './chart-versions';
import { Clusters } from './clusters';
import type { Fleet } from './context';
import { MemberReleases } from './facts';
import { checkCache, reconcile } from './reconcile';
import { Renderings } from './renderings';

/** In ms. A reconcile takes longer the more clusters a set has, so a large set collects changes for longer first. */
const DEBOUNCE_PER_CLUSTER = 2;

export function startFleet(app: App): void {
  // The watches are optional, because sets must stay deletable when another of Belay's CRDs is gone.
  const sets = app.watch(ReleaseSets, { optional: true });
  const approvals = app.watch(Approvals, { optional: true });
  const releases = app.watch(MemberReleases, { optional: true, labelSelector: SET_LABEL.set });
  const clusters = new Clusters(app);
  const fleet: Fleet = {
    app,
    sets,
    approvals,
    releasesOf: releases.index((release) => [setKeyOf(release)]),
    clusters,
    versions: new ChartVersions(app, clusters, (key) => queue.add(key)),
    renderings: new Renderings(),
    written: new Map(),
    pruned: new Map(),
    ownNamespace: new OwnNamespace(app),
  };
  const queue = app.queue({
    name: 'sets',
    keys: () => sets.all().map(({ metadata }) => formatKey(metadata)),
    checkCache: (key, { log }) => checkCache(fleet, key, log),
    reconcile: (key, { log }) => reconcile(fleet, key, log),
  });

  const debouncing = new Set<string>();
  const enqueueSoon = (set: KubeObject | undefined): void => {
    const key = set && formatKey(set.metadata);
    if (!key || debouncing.has(key)) return;
    debouncing.add(key);
    app.clock.timer((sets.cached(set.metadata)?.status.clusters ?? 0) * DEBOUNCE_PER_CLUSTER, () => {
      debouncing.delete(key);
      queue.add(key);
    });
  };
  const setsIn = sets.index(({ metadata }) => [metadata.namespace]);
  const enqueueAllIn = (namespace = ''): void => setsIn(namespace).forEach(enqueueSoon);

  sets.onChange(({ type, object }) => {
    if (type !== 'deleted') return enqueueSoon(object);
    fleet.pruned.delete(object.metadata.uid);
    for (const memory of [fleet.versions, fleet.renderings]) memory.forget(formatKey(object.metadata));
  });
  releases.onChange(({ type, object: { metadata } }) => {
    if (type === 'deleted') fleet.written.delete(metadata.uid);
    enqueueSoon(sets.cached({ namespace: metadata.namespace, name: metadata.labels?.[SET_LABEL.set] ?? '' }));
  });
  approvals.onChange(({ object }) => enqueueAllIn(object.metadata.namespace));
  clusters.onChange(enqueueAllIn);
  fleet.ownNamespace.onChange(() => enqueueAllIn(app.settings.namespace));
}

function setKeyOf({ metadata }: KubeObject): string {
  return formatKey({ namespace: metadata.namespace, name: metadata.labels?.[SET_LABEL.set] ?? '' });
}
