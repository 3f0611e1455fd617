import { LOCAL_CLUSTER, type OwnerRef } from '@belay/api';
import { findLiveReplicas, type LiveReplica } from '@belay/controller';
import { locationOf } from '@belay/flux';
import { readConfigMapRevisions } from '@belay/helm';
import { formatKey, type Key } from '@belay/k8s';
import { hasNoRelease, listSome, sentence, storageOf } from '@belay/releases';
import { ifReadable, type Session } from '../cluster';
import { BELAY } from '../invocation';
import { isAskedFor } from '../status/listing';
import { readControllers, storageId, type Controllers } from './controllers';
import type { Finding, Report, Stuck } from './finding';
import type { Repairable } from './fix';
import { withKnownReadiness } from './flux';
import { findFluxOrphans } from './flux-orphans';
import { findLeftoverHooks } from './leftover-hooks';
import { toOrphaned } from './orphans';
import { findContested } from './ownership';
import { belayOwner, classify, type StuckFacts } from './rules/classify';
import { examineAll, listStored, type NamespacedName } from './storage';

export interface ExamineOptions {
  /** The name of a Helm release, or of the Release or HelmRelease that drives one. */
  name: string | undefined;
  olderThan: number;
  belayNamespace: string;
  /** Repairs may follow, so Belay counts as stopped only once its Leases have been watched standing still. */
  toFix: boolean;
}

export interface DoctorResult {
  report: Report;
  /** Each finding that `--fix` would repair, with what it was drawn from. */
  repairable: Map<Stuck, Repairable>;
  /** Every release that was asked about could be examined. */
  isComplete: boolean;
}

/** Changes nothing. It makes a few list requests, and then one request for each revision. */
export async function examineCluster(session: Session, options: ExamineOptions): Promise<DoctorResult> {
  const { name, olderThan, belayNamespace: home, toFix } = options;
  const { client, scope, run } = session;
  const everything = await listStored(client, scope);
  const controllers = await readControllers(session);
  const aliases = name === undefined ? undefined : storageNamed(name, controllers, scope);
  const isAsked = (key: Key): boolean => isAskedFor(key, scope, name);
  const stored = everything.filter(({ release }) => isAsked(release) || aliases?.has(formatKey(release)));
  const { targets, stuckReleases, unread, withoutApis } = await examineAll(client, stored, olderThan);

  const records = new Map(
    controllers.records.flatMap((record) =>
      record.spec.release.cluster === LOCAL_CLUSTER ? [[storageId(record.spec.release), record]] : [],
    ),
  );
  const { mayHideOwners } = controllers;
  const cases = await Promise.all(
    stuckReleases.map(async (stuckRelease): Promise<StuckFacts> => {
      const id = storageId(stuckRelease.release);
      const [releases = [], listed = []] = [controllers.releases.get(id), controllers.helmReleases.get(id)];
      const helmReleases = await Promise.all(listed.map((each) => withKnownReadiness(client, stuckRelease, each)));
      return { stuckRelease, releases, helmReleases, record: records.get(id), mayHideOwners };
    }),
  );
  const replicasIn = (namespace?: string): Promise<LiveReplica[] | undefined> =>
    ifReadable(findLiveReplicas(client, namespace, { confirm: toFix }));
  const replicas = cases.some(belayOwner) ? ((await replicasIn()) ?? (await replicasIn(home))) : [];
  const stuck = new Map(
    cases.map((each) => [
      classify(each, { replicas, olderThan, now: Date.now(), run }),
      { ...each.stuckRelease, helmRelease: each.helmReleases[0] },
    ]),
  );

  const running = new Set(
    everything.flatMap(({ release, history }) => (hasNoRelease(history) ? [] : formatKey(release))),
  );
  const concerns = (finding: Finding, owners: readonly OwnerRef[]): boolean =>
    (finding.cluster === undefined && isAsked(finding)) || owners.some(isAsked);
  const contested = findContested(controllers, run).filter((finding) => concerns(finding, finding.claimants));
  const orphaned = controllers.records.flatMap((record) => {
    const { release, owner } = record.spec;
    const wasListed = release.cluster === LOCAL_CLUSTER && (scope ?? release.namespace) === release.namespace;
    const finding = toOrphaned(record, controllers, wasListed ? running.has(formatKey(release)) : undefined, run);
    return finding && concerns(finding, [owner]) ? finding : [];
  });

  const ofFlux = await findFluxOrphans(session, { targets, controllers, isAsked, run });
  // The engine replaces such a hook by itself.
  const withoutBelay = targets.filter(({ release }) => !controllers.releases.has(storageId(release)));
  const blocked = await Promise.all(withoutBelay.map((each) => findLeftoverHooks(client, each, run)));

  const findings = [...stuck.keys(), ...blocked.flat(), ...contested, ...orphaned, ...ofFlux.findings].sort((a, b) =>
    formatKey(a).localeCompare(formatKey(b), 'en'),
  );
  const inConfigMaps = await ifReadable(readConfigMapRevisions(client, { namespace: scope }));
  const unseen = (inConfigMaps ?? []).filter(({ release }) => isAsked(release) || aliases?.has(formatKey(release)));
  if (name !== undefined && stored.length + findings.length + unseen.length === 0)
    throw new Error(notFound(name, scope, aliases));
  const failures = (groups: Map<string, NamespacedName[]>, what: string): string[] =>
    [...groups].map(([cause, releases]) => `${what} ${listSome(releases.map(formatKey).sort())}: ${sentence(cause)}`);
  const notChecked = [
    ...failures(unread, 'The revisions of'),
    ...failures(withoutApis, 'Whether the cluster still serves the APIs of'),
    ...ofFlux.notChecked,
    ...controllers.blindSpots,
    ...describeConfigMaps(unseen.map(({ release }) => formatKey(release))),
    ...otherDriver(inConfigMaps !== undefined, process.env.HELM_DRIVER),
  ];
  return {
    report: { releases: stored.length - [...unread.values()].flat().length, findings, notChecked },
    repairable: new Map([...stuck].filter(([{ state }]) => state === 'repairable')),
    isComplete: unread.size + withoutApis.size === 0,
  };
}

/** Where the Releases and HelmReleases of this name keep their local storage. */
function storageNamed(name: string, { releases, helmReleases }: Controllers, scope: string | undefined): Set<string> {
  const named = <T extends { metadata: Key }>(groups: ReadonlyMap<string, T[]>): T[] =>
    [...groups]
      .flatMap(([id, objects]) => (id.startsWith(`${LOCAL_CLUSTER} `) ? objects : []))
      .filter(({ metadata }) => isAskedFor(metadata, scope, name));
  const ofFlux = named(helmReleases)
    .map(locationOf)
    .map(({ name, storageNamespace }) => ({ namespace: storageNamespace, name }));
  return new Set([...named(releases).map(storageOf), ...ofFlux].map(formatKey));
}

function notFound(name: string, scope: string | undefined, aliases: ReadonlySet<string> = new Set()): string {
  const missing = `There is no Helm release ${name} in ${scope ? `namespace ${scope}` : 'any namespace'}.`;
  if (!scope) return missing;
  const elsewhere = [...aliases].find((key) => !key.startsWith(`${scope}/`));
  const hint = elsewhere ? ` The object of that name keeps its release in ${elsewhere}.` : '';
  return `${missing}${hint} To look in every namespace, run: ${BELAY} doctor ${name} -A`;
}

function describeConfigMaps(releases: string[]): string[] {
  if (releases.length === 0) return [];
  const names = listSome([...new Set(releases)].sort());
  return [`${names}: stored in ConfigMaps (HELM_DRIVER=configmap). A Release with spec.adopt moves one into Secrets.`];
}

function otherDriver(hasListedConfigMaps: boolean, driver = ''): string[] {
  return ['', 'secret', 'secrets', ...(hasListedConfigMaps ? ['configmap', 'configmaps'] : [])].includes(driver)
    ? []
    : [`Releases that HELM_DRIVER=${driver} stores: only Secrets are read.`];
}
