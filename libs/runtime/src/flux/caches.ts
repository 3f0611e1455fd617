import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import {
  destinationOf,
  effectiveMode,
  HelmReleases,
  locationOf,
  MODE_ANNOTATION,
  sharersOf,
  type FluxMode,
  type HelmRelease,
} from '@belay/flux';
import {
  CustomResourceDefinitions,
  formatKey,
  isTerminating,
  metadataOnly,
  Namespaces,
  parseKey,
  Secrets,
  withAnnotations,
  withMetadata,
  withoutLastApplied,
  type Cache,
  type Call,
  type Key,
  type KubeObject,
  type ReadFrom,
} from '@belay/k8s';
import {
  accessDenied,
  fluxClaimOf,
  storagePermission,
  type Failure,
  type FluxClaim,
  type RecordKey,
} from '@belay/releases';
import { coalesced } from '../coalesced';
import { logFieldsOf, namingReleases, type ReleaseLogFields } from '../log-fields';

const NamespaceNames = metadataOnly(Namespaces);

/** A claim that counts, or why it does not. */
export type FluxClaimCheck = { ok: true; claim: FluxClaim } | { ok: false; failure: Failure };

/**
 * Every HelmRelease that an app can see, and its mode. Flux's CRD may come and go. They are watched whatever
 * BELAY_FLUX says, since a namespace can override it.
 */
export class FluxCaches {
  readonly helmReleases: Cache<HelmRelease>;
  private readonly namespaces: Cache<KubeObject>;
  private readonly inNamespace: (namespace: string) => HelmRelease[];
  private readonly claimantsOf: (release: string) => HelmRelease[];
  /** Deletions tend to come together, so they share their list. A caller with a deadline of its own does not. */
  private readonly listAll = coalesced(() => this.app.client.listIfServed(HelmReleases));

  constructor(
    private readonly app: App,
    /** Without it, `onChange` does not tell of records and storage. */
    private readonly caches?: { onRecordChange(listener: (key: RecordKey) => void): void },
  ) {
    this.helmReleases = app.watch(HelmReleases, {
      optional: true,
      trim: withoutLastApplied,
      log: namingReleases(app.log),
    });
    this.namespaces = app.watch(NamespaceNames, { trim: withOnlyItsMode });
    this.inNamespace = this.helmReleases.index(({ metadata }) => [metadata.namespace]);
    this.claimantsOf = this.helmReleases.index((release) => claimedNames(release).map(formatKey));
  }

  keys(): string[] {
    return this.helmReleases.all().map(({ metadata }) => formatKey(metadata));
  }

  logFields(key: string): ReleaseLogFields {
    const release = this.helmReleases.cached(parseKey(key));
    const location = release && locationOf(release);
    return logFieldsOf(parseKey(key), location && { namespace: location.storageNamespace, name: location.name });
  }

  /** Calls back with the key of each HelmRelease that changed, or whose mode, record, local storage or other claimants did. */
  onChange(listener: (key: string) => void): void {
    const notify = (releases: HelmRelease[]): void => releases.forEach(({ metadata }) => listener(formatKey(metadata)));
    this.helmReleases.onChange(({ object }) => notify([object]));
    this.namespaces.onChange(({ object }) => notify(this.inNamespace(object.metadata.name)));
    this.caches?.onRecordChange(({ release }) => notify(this.cachedOn(release)));
  }

  /** Calls back with each release name, in each namespace, that a HelmRelease may have begun or ceased to claim. */
  onClaimChange(listener: (release: Key) => void): void {
    const notify = (releases: HelmRelease[]): void => releases.flatMap(claimedNames).forEach((key) => listener(key));
    this.helmReleases.onChange(({ object }) => notify([object]));
    this.namespaces.onChange(({ object }) => notify(this.inNamespace(object.metadata.name)));
  }

  async get(from: ReadFrom, key: Key): Promise<HelmRelease | undefined> {
    return from === 'live' ? this.app.client.get(HelmReleases, key) : this.helmReleases.cached(key);
  }

  async modeOf(from: ReadFrom, release: HelmRelease): Promise<FluxMode> {
    if (from === 'cached') return this.cachedModeOf(release);
    const namespace = await this.app.client.get(NamespaceNames, { name: release.metadata.namespace });
    return effectiveMode(this.app.settings.flux, namespace, release);
  }

  /** Whether Flux's CRD is being deleted. It changes just before its objects do, so no cache can tell. */
  async isBeingRemoved(): Promise<boolean> {
    const name = 'helmreleases.helm.toolkit.fluxcd.io';
    const crd = await this.app.client.get(metadataOnly(CustomResourceDefinitions), { name });
    return !crd || isTerminating(crd);
  }

  cachedModeOf(release: HelmRelease): FluxMode {
    return effectiveMode(this.app.settings.flux, this.namespaces.cached({ name: release.metadata.namespace }), release);
  }

  /** The HelmReleases that have this release name in this namespace, as storage or as target: in any cluster, admitted or not. */
  cachedOn(release: Key): HelmRelease[] {
    return this.claimantsOf(formatKey(release));
  }

  /** The same from a live list, for a decision that could not be undone if the cache had missed a HelmRelease. */
  async listOn(release: Key, call: Call = {}): Promise<HelmRelease[]> {
    const all = (await (call.signal ? this.app.client.listIfServed(HelmReleases, call) : this.listAll())) ?? [];
    return all.filter((each) => claimedNames(each).some((key) => formatKey(key) === formatKey(release)));
  }

  /** Whether a HelmRelease with the name of the record's owner has its storage where the record says. */
  async isStillThere(from: ReadFrom, { spec }: Ownership): Promise<boolean> {
    const release = await this.get(from, spec.owner);
    const claim = release && this.claimOf(release);
    const isRemote = spec.access?.kubeConfig !== undefined;
    if (!claim || isRemote !== (claim.cluster === undefined)) return false;
    return formatKey(claim.storage) === formatKey(spec.release);
  }

  /** The other HelmReleases on its Helm release, where both claims count. The cache and `fresh` say whom to read live. */
  async sharersOf(release: HelmRelease, call: Call = {}, fresh: readonly HelmRelease[] = []): Promise<HelmRelease[]> {
    const storage = this.claimOf(release)?.storage;
    if (!storage) return [];
    // The cache is slow to notice a CRD that has just been installed.
    const seen = this.helmReleases.isServed ? this.cachedOn(storage) : await this.listOn(storage, call);
    const known = sharersOf(release, [
      ...new Map([...seen, ...fresh].map((each) => [formatKey(each.metadata), each])).values(),
    ]);
    if (known.length === 0 || !(await this.checkClaim(release)).ok) return [];
    const admitted: HelmRelease[] = [];
    for (const { metadata } of known) {
      const live = await this.app.client.get(HelmReleases, metadata, call);
      if (live && (await this.checkClaim(live)).ok) admitted.push(live);
    }
    return sharersOf(release, admitted);
  }

  /** What the HelmRelease asks for. It makes no request, and only `admit` says whether the claim counts. */
  claimOf(release: HelmRelease): FluxClaim | undefined {
    return fluxClaimOf(release, this.app.settings);
  }

  /** A claim outside its own namespace counts only from a trusted one, or if its ServiceAccount may write there. */
  async admit(release: HelmRelease): Promise<FluxClaimCheck> {
    const admission = await this.checkClaim(release);
    return admission.ok ? { ok: true, claim: await this.withKubeConfigKey(release, admission.claim) } : admission;
  }

  /** It neither impersonates nor reads a Secret: the guard asks this too, and may do neither. */
  private async checkClaim(release: HelmRelease): Promise<FluxClaimCheck> {
    const claim = this.claimOf(release);
    if (!claim) {
      const message = "Its kubeConfig has no secretRef, and Belay cannot sign in with Flux's cloud identity.";
      return { ok: false, failure: { reason: 'InvalidKubeConfig', cause: { type: 'InvalidKubeConfig' }, message } };
    }
    for (const permission of claim.otherNamespaces.map(storagePermission)) {
      if (claim.access.user && (await this.app.client.allows(claim.access.user, permission))) continue;
      const failure = accessDenied(claim.access.user, permission);
      const message =
        `It reaches into namespace ${permission.namespace}, and ${claim.owner.namespace} is not in BELAY_TRUSTED_NAMESPACES. ` +
        failure.message;
      return { ok: false, failure: { ...failure, message } };
    }
    return { ok: true, claim };
  }

  private async withKubeConfigKey(release: HelmRelease, claim: FluxClaim): Promise<FluxClaim> {
    const destination = destinationOf(release);
    if (destination.cluster !== 'remote' || destination.keys.length === 1) return claim;
    const { secret, keys } = destination;
    const data = (await this.app.client.get(Secrets, secret))?.data ?? {};
    const key = keys.find((one) => Object.hasOwn(data, one)) ?? keys[0];
    return { ...claim, access: { ...claim.access, kubeConfig: { ...secret, key } } };
  }
}

/** A release's objects carry its name and their own namespace, so a HelmRelease claims the name there too. */
function claimedNames(release: HelmRelease): Key[] {
  const { name, storageNamespace, targetNamespace } = locationOf(release);
  return [...new Set([storageNamespace, targetNamespace])].map((namespace) => ({ namespace, name }));
}

function withOnlyItsMode(namespace: KubeObject): KubeObject {
  const bare = withMetadata(namespace, { labels: undefined, annotations: undefined });
  return withAnnotations(bare, { [MODE_ANNOTATION]: namespace.metadata.annotations?.[MODE_ANNOTATION] });
}
