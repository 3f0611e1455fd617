import { DEFAULT_HELM_ACCOUNT, LOCAL_CLUSTER, Ownerships, Releases, type Ownership, type Release } from '@belay/api';
import { CHART_SOURCE_KINDS, HelmReleases } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { formatKey, messageOf, type Key } from '@belay/k8s';
import {
  accessDenied,
  claimOf,
  currentCause,
  isOfFlux,
  isOwner,
  recordNameOf,
  sourceOf,
  statusFor,
  storageOf,
  type Tenancy,
} from '@belay/releases';
import { missingPermission } from '@belay/runtime';
import { ifReadable, listVisible, type Session } from '../cluster';
import { findBelay } from '../read/liveness';
import { tenancyOf } from '../read/tenancy';
import { mergeSources, readKubernetesEvents, readStream, type TimelineEntry } from '../read/timeline';
import { summarizeRelease } from '../status/summary';
import { readDependencies } from './chain';
import { claimAmong, recordOf, type WhyFacts } from './facts';

export interface WhySources {
  belayNamespace: string;
  natsUrl?: string;
}

/** Changes nothing. Only the Release itself must be readable. */
export async function gather(session: Session, key: Required<Key>, sources: WhySources): Promise<WhyFacts> {
  const { client } = session;
  const release = await client.get(Releases, key);
  const helmRelease = release ? undefined : await ifReadable(client.get(HelmReleases, key));
  const flux = helmRelease && { release: helmRelease, others: await listVisible(session, HelmReleases) };
  const records = flux ? [] : await ifReadable(release ? recordsOf(session, release) : recordsNaming(session, key));
  const wasOfFlux = !release && records?.[0] && isOfFlux(records[0]);
  const kind = flux || wasOfFlux ? HelmReleases.kind : Releases.kind;
  const named = release && sourceOf(release);
  const [{ timeline, gaps }, liveness, history, source] = await Promise.all([
    gatherTimeline(session, { kind, ...key }, sources.natsUrl),
    ifReadable(findBelay(client, sources.belayNamespace)),
    release && !release.spec.kubeConfig ? ifReadable(readHistory(client, storageOf(release))) : undefined,
    named && ifReadable(client.get(CHART_SOURCE_KINDS[named.kind], named)),
  ]);
  const rivals = release && isContested(release, records ?? []) ? await rivalsOf(session, release) : [];

  if (!liveness)
    gaps.push(`Whether Belay is running is unknown: you may not list Leases in ${sources.belayNamespace}.`);
  if (!release && !records) gaps.push('Whether it left an orphan is unknown: you cannot read Ownership records.');
  const tenancy = tenancyOf(liveness?.namespace ?? sources.belayNamespace, liveness?.replicas);
  return {
    key,
    release: release && ((await asDenied(session, release, records?.[0], tenancy)) ?? release),
    flux,
    records: records ?? [],
    rivals,
    dependencies: release && (await readDependencies(client, release)),
    source,
    history,
    liveness,
    timeline,
    gaps,
    now: Date.now(),
  };
}

/**
 * A claimant that has lost a permission since Belay last checked, with the status that Belay is about to give it.
 * Its stored status promises a hand-over, and deleting the owner would uninstall.
 */
async function asDenied(
  { client }: Session,
  release: Release,
  record: Ownership | undefined,
  tenancy: Tenancy,
): Promise<Release | undefined> {
  if (currentCause(release) !== 'OwnedByAnother' || release.spec.kubeConfig || !record || isOfFlux(record))
    return undefined;

  const assumed = claimOf(release, tenancy);
  const trusted = claimOf(release, { ...tenancy, trustedNamespaces: '*' });
  // Without the Leases, `tenancy` is a guess. But only a trusted namespace may deploy into another, or use Belay's account.
  const { owner, access } = record.spec;
  const sharesAccount =
    owner.namespace === release.metadata.namespace &&
    access?.user?.endsWith(`:${tenancy.namespace}:${DEFAULT_HELM_ACCOUNT}`);
  const claim = assumed.tenancyError !== undefined || sharesAccount ? trusted : assumed;
  const cluster = { id: LOCAL_CLUSTER, access: claim.access, client, storage: client };
  const permission = await ifReadable(missingPermission(cluster, claim, record));
  if (!permission) return undefined;
  const denial = accessDenied(claim.access.user, permission, release);
  return { ...release, status: statusFor(release, { ...denial, state: 'stalled' }, Date.now()) };
}

export async function gatherTimeline(
  { client }: Session,
  filter: Key & { kind: string },
  natsUrl: string | undefined,
): Promise<{ timeline: TimelineEntry[]; gaps: string[] }> {
  const gaps: string[] = [];
  const withoutNats = (error: unknown): undefined =>
    void gaps.push(`${messageOf(error)}. The timeline is from Kubernetes Events.`);
  const [stream, events] = await Promise.all([
    natsUrl ? readStream(natsUrl, filter).catch(withoutNats) : undefined,
    ifReadable(readKubernetesEvents(client, filter)),
  ]);
  if (!stream && !events)
    gaps.push(`There is no timeline: you may not list Events in ${filter.namespace ?? 'every namespace'}.`);
  return { timeline: mergeSources(stream ?? [], events ?? []), gaps };
}

/** A remote claim's record has one of two names, depending on whether its namespace is trusted. */
async function recordsOf({ client }: Session, release: Release): Promise<Ownership[]> {
  const claim = claimAmong(release, []);
  const claims = release.spec.kubeConfig ? [claim, { ...claim, scope: release.metadata.namespace }] : [claim];
  const names = claims.flatMap((each) => recordNameOf(each) ?? []);
  const records = await Promise.all(names.map((name) => client.get(Ownerships, { name })));
  return records.flatMap((record) => record ?? []);
}

/** People know an orphan by its last owner's name, or by the one that `helm list` shows. */
async function recordsNaming({ client }: Session, key: Key): Promise<Ownership[]> {
  const records = await client.list(Ownerships);
  const is = (other: Key): boolean => formatKey(other) === formatKey(key);
  return [
    ...records.filter(({ spec }) => (spec.owner.kind === Releases.kind || spec.phase === 'Orphaned') && is(spec.owner)),
    ...records.filter(
      ({ spec }) =>
        spec.phase === 'Orphaned' && spec.release.cluster === LOCAL_CLUSTER && is(spec.release) && !is(spec.owner),
    ),
  ];
}

function isContested(release: Release, records: readonly Ownership[]): boolean {
  const claim = claimAmong(release, records);
  return !isOwner(recordOf(claim, records), claim) && summarizeRelease(release).state !== 'ready';
}

async function rivalsOf(session: Session, release: Release): Promise<Release[]> {
  const storage = formatKey(storageOf(release));
  const visible = await listVisible(session, Releases);
  return visible.filter(
    (other) => other.metadata.uid !== release.metadata.uid && formatKey(storageOf(other)) === storage,
  );
}
