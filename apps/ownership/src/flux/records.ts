import { LOCAL_CLUSTER, type Ownership } from '@belay/api';
import { done, requeueAfter, resyncAfter, type App, type ReconcileContext, type Result } from '@belay/controller';
import { ownerRefOf, type HelmRelease } from '@belay/flux';
import { formatKey, parseKey, type ReadFrom } from '@belay/k8s';
import { hasSameName, isHeldByFlux, recordName, type FluxClaim } from '@belay/releases';
import { laneOf, liveLock, type Caches } from '@belay/runtime';
import { swap } from '../act';
import { decide, type Facts } from './decide';

/** Flux's CRD takes any releaseName. Helm stores nothing under a name that is not like this. */
const RELEASE_NAME = /^[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/;

/** What is not watched, such as a right or a remote cluster, is asked about again after this many rechecks. */
const SELDOM = 6;

/** Keeps an Ownership record for each HelmRelease. */
export function recordHelmReleases(app: App, caches: Caches): void {
  const { flux } = caches;

  async function glance(key: string): Promise<Result | undefined> {
    const release = await flux.get('cached', parseKey(key));
    const claim = release && claimOf(release);
    if (!release || !claim) return done;
    const own = ownRecord(release);
    if (!own && (await flux.modeOf('cached', release)) === 'off') return done;
    if (holdsOnSufferance(claim)) return undefined;
    const cluster = claim.cluster ?? own?.spec.release.cluster;
    if (cluster === undefined) return undefined;
    // Which key of a kubeconfig's Secret counts takes a request to find out, and the record has it.
    const { kubeConfig } = claim.access;
    const known = own?.spec.access?.kubeConfig;
    const isKnown = kubeConfig && known?.name === kubeConfig.name && !release.spec.kubeConfig?.secretRef?.key;
    const access = isKnown ? { ...claim.access, kubeConfig: known } : claim.access;
    const facts = await observe('cached', release, { ...claim, access }, cluster);
    return facts && decide(facts).action === 'rest' ? done : undefined;
  }

  async function look(key: string, { log }: ReconcileContext): Promise<Result> {
    const release = await flux.get('live', parseKey(key));
    const asked = release && claimOf(release);
    if (!release || !asked) return done;
    const location = await locationOfRecord(release, asked);
    if (!location) {
      // A claim that no longer counts must not go on keeping a Release out through its record.
      const own = holdsOnSufferance(asked) ? ownRecord(release) : undefined;
      if (own) await swap(app.client, { recordKey: own.spec, record: own }, undefined);
      return resyncAfter(SELDOM * app.settings.recheck);
    }

    const facts = await observe('live', release, location.claim, location.cluster);
    const decision = facts && decide(facts);
    if (!facts || !decision) return requeueAfter(0);
    if (decision.action !== 'record' && decision.action !== 'forget') {
      if (decision.action === 'wait') return requeueAfter(app.settings.recheck);
      return holdsOnSufferance(asked) ? resyncAfter(SELDOM * app.settings.recheck) : done;
    }
    if (!(await swap(app.client, facts, decision.action === 'record' ? decision.spec : undefined)))
      return requeueAfter(0);
    log.info({ action: decision.action, reason: decision.reason }, 'changed the record of a HelmRelease');
    return done;
  }

  /** It reaches into another namespace by a right that can be taken away, and a Release wants the same release. */
  function holdsOnSufferance({ otherNamespaces, storage, target }: FluxClaim): boolean {
    return otherNamespaces.length > 0 && [storage, target].some((key) => caches.cachedClaimsOn(key).length > 0);
  }

  /** In `off` nothing is asked of any cluster: all that is left to do is to drop the record. */
  async function locationOfRecord(
    release: HelmRelease,
    asked: FluxClaim,
  ): Promise<{ claim: FluxClaim; cluster: string } | undefined> {
    if ((await flux.modeOf('live', release)) === 'off') {
      const own = ownRecord(release);
      return own && { claim: asked, cluster: own.spec.release.cluster };
    }
    const admission = await flux.admit(release);
    if (!admission.ok) return undefined;
    const { claim } = admission;
    const cluster = claim.cluster ?? (await caches.inCluster(claim, ({ id }) => Promise.resolve(id)));
    return cluster === undefined ? undefined : { claim, cluster };
  }

  /** Undefined if the HelmRelease changed before the record had been read. */
  async function observe(
    source: ReadFrom,
    release: HelmRelease,
    claim: FluxClaim,
    cluster: string,
  ): Promise<Facts | undefined> {
    const recordKey = { release: { cluster, ...claim.storage }, ...(claim.scope && { scope: claim.scope }) };
    const record = await caches.record(source, recordName(recordKey));
    // Otherwise one that has just gone could take back the record of its own orphan.
    const requeueAfter = await flux.get(source, release.metadata);
    if (requeueAfter?.metadata.resourceVersion !== release.metadata.resourceVersion) return undefined;
    const isAnothers = record && isHeldByFlux(record) && !hasSameName(record.spec.owner, claim.owner);
    return {
      release,
      claim,
      recordKey,
      record,
      mode: await flux.modeOf(source, release),
      isLocked: (await liveLock(app, record)) !== undefined,
      hasIncumbent: Boolean(isAnothers && (await flux.isStillThere(source, record))),
    };
  }

  function claimOf(release: HelmRelease): FluxClaim | undefined {
    const claim = flux.claimOf(release);
    return claim && RELEASE_NAME.test(claim.storage.name) ? claim : undefined;
  }

  function ownRecord(release: HelmRelease): Ownership | undefined {
    const storage = claimOf(release)?.storage;
    return (storage ? caches.cachedFluxRecordsOn(storage) : []).find(
      (record) => isHeldByFlux(record) && hasSameName(record.spec.owner, ownerRefOf(release)),
    );
  }

  const queue = app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    lane: (key) => {
      const release = flux.helmReleases.cached(parseKey(key));
      const claim = release && claimOf(release);
      return claim ? laneOf(claim.access) : LOCAL_CLUSTER;
    },
    checkCache: glance,
    reconcile: look,
  });
  flux.onChange(queue.add);
  flux.onContestChange((storage) => flux.cachedOn(storage).forEach(({ metadata }) => queue.add(formatKey(metadata))));
}
