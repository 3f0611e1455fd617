import { LOCAL_CLUSTER, type Release } from '@belay/api';
import {
  declaredLocation,
  HelmReleases,
  isObserved,
  locationOf,
  NAME_LABEL,
  NAMESPACE_LABEL,
  type HelmRelease,
} from '@belay/flux';
import { distinctObjects, manifestObjects, readHistory, readPayload, type History, type Payload } from '@belay/helm';
import {
  CustomResourceDefinitions,
  formatKey,
  isForbidden,
  metadataOnly,
  Namespaces,
  type Client,
  type Key,
  type KubeObject,
} from '@belay/k8s';
import { hasNoRelease, listSome, targetOf } from '@belay/releases';
import { ifReadable, type Session } from '../cluster';
import type { CommandLines } from '../command-lines';
import { groupBy } from '../groups';
import { isDeniedAccess } from '../status/summary';
import { storageId, type Controllers } from './controllers';
import { step, type Orphaned } from './finding';
import { listReleaseObjects, toReleaseObject, type ReleaseObject } from './objects';
import { removalSteps } from './orphans';
import type { NamespacedName, ReleaseTarget } from './storage';

/** Anybody can write annotations. Only what could be a release's name goes into a request or a command. */
const NAME = /^[a-z\d][-a-z\d.]{0,62}$/;

export interface Search {
  /** Where the examined releases were deployed to. */
  targets: readonly ReleaseTarget[];
  controllers: Controllers;
  isAsked: (key: Key) => boolean;
  run: CommandLines;
}

/** The newest readable revision of a history that deploys to the namespace in question. */
interface Deployed {
  storage: NamespacedName;
  history: History;
  payload: Payload;
}

/**
 * Finds the releases that Flux deployed, whose HelmRelease is gone, and that no record lists. Whatever cannot be
 * established goes under `notChecked`: the advice for an orphan removes a workload.
 */
export async function findFluxOrphans(
  { client, scope }: Session,
  search: Search,
): Promise<{ findings: Orphaned[]; notChecked: string[] }> {
  const { targets, controllers, isAsked } = search;
  const undriven = targets.filter(({ target, hasFluxLabels }) => hasFluxLabels && !isDriven(target, controllers));
  if (!controllers.hasFlux) {
    const what = `Whether ${listSome(undriven.map(({ release }) => formatKey(release)))} is orphaned`;
    const why = 'Flux deployed it, and this cluster has no Flux. One in another cluster may drive it.';
    return { findings: [], notChecked: undriven.length > 0 ? [`${what}: ${why}`] : [] };
  }

  const { objects, unlisted } = await listReleaseObjects(client, { namespace: scope, labelSelector: NAME_LABEL });
  for (const { history, target } of undriven) objects.push(...(await storedObjects(client, history, target)));
  const findings: Orphaned[] = [];
  const notChecked = unlisted.length > 0 ? [`${listSome(unlisted, 8)}: you may not list them to find orphans.`] : [];

  for (const group of groupBy(objects, ({ release }) => formatKey(release)).values()) {
    const target = group[0]?.release;
    const owners = [...new Map(group.flatMap(helmReleaseOf).map((key) => [formatKey(key), key])).values()];
    if (!target || owners.length === 0 || !NAME.test(target.name) || !NAME.test(target.namespace)) continue;
    const isStoredHere = undriven.some((deployed) => formatKey(deployed.target) === formatKey(target));
    if (!(isStoredHere || [target, ...owners].some(isAsked)) || isDriven(target, controllers)) continue;
    try {
      const finding = await confirm(client, search, target, owners, group);
      if (typeof finding === 'string') notChecked.push(`Whether ${formatKey(target)} is orphaned: ${finding}`);
      else if (finding) findings.push(finding);
    } catch (error) {
      if (!isForbidden(error)) throw error;
      const where = listSome([...new Set(owners.map(({ namespace }) => namespace))]);
      notChecked.push(
        `Whether ${formatKey(target)} is orphaned: you may not read its HelmRelease or its history, as in namespace ${where}.`,
      );
    }
  }
  return { findings, notChecked };
}

/** Whether anything that the lists show has the release's objects, or already has them on record as left behind. */
function isDriven(target: NamespacedName, { helmReleases, releases, records }: Controllers): boolean {
  const isRefused = (release: Release): boolean =>
    release.status.cause?.type === 'NotAdopted' || isDeniedAccess(release);
  return (
    [...helmReleases.values()].flat().some((each) => deploysTo(each, target)) ||
    (releases.get(storageId(target)) ?? []).some((each) => !isRefused(each)) ||
    records.some(
      (record) =>
        record.spec.release.cluster === LOCAL_CLUSTER &&
        record.spec.phase === 'Orphaned' &&
        formatKey(targetOf(record)) === formatKey(target),
    )
  );
}

/** A HelmRelease with a kubeconfig counts too, since the kubeconfig may lead back to this cluster. */
function deploysTo(helmRelease: HelmRelease, target: NamespacedName): boolean {
  return [locationOf(helmRelease), declaredLocation(helmRelease)].some(
    ({ name, targetNamespace }) => name === target.name && targetNamespace === target.namespace,
  );
}

/**
 * Asks for each HelmRelease by name, since the lists may not have shown all, and looks for a later deployer. A string
 * result says why it is unknown whether the release is orphaned.
 */
async function confirm(
  client: Client,
  { targets, run }: Search,
  target: NamespacedName,
  owners: readonly NamespacedName[],
  labelled: readonly ReleaseObject[],
): Promise<Orphaned | string | undefined> {
  const present = (await Promise.all(owners.map((key) => client.get(HelmReleases, key)))).flatMap((one) => one ?? []);
  if (present.some((each) => deploysTo(each, target) || !isObserved(each))) return undefined;

  const known = targets.filter((deployed) => formatKey(deployed.target) === formatKey(target));
  const namespaces = [target, ...owners, ...known.map(({ release }) => release)].map(({ namespace }) => namespace);
  const deployed = await lastDeployed(client, target, new Set(namespaces));
  // Labels can outlast Flux on an object that helm or a Release has upgraded since.
  if (deployed && !deployed.payload.manifest.includes(NAME_LABEL)) return undefined;

  const who = `HelmRelease ${listSome(owners.map(formatKey))}`;
  const lacking =
    present.length > 0 ? undefined : await lackedThen(client, owners, deployed?.history.at(-1)?.createdAt);
  if (lacking)
    return `Flux deployed it for ${who}, and this cluster ${lacking}. A Flux in another cluster may drive it.`;

  const stored = deployed ? await storedObjects(client, deployed.history, target) : [];
  const leftovers = distinctObjects([...stored, ...labelled].map(({ ref }) => ref));
  const whereabouts = present.length > 0 ? 'now drives another release' : 'is not in this cluster';
  const keep = step(
    `If a Flux in another cluster drives it through a kubeconfig, leave it. To keep it, give it a HelmRelease again, ` +
      `or a Release in namespace ${target.namespace} with releaseName: ${target.name} and adopt: true.`,
  );
  return {
    type: 'orphaned',
    ...(deployed?.storage ?? target),
    cause: `Flux deployed it for ${who}, which ${whereabouts}.`,
    leftovers,
    next: [keep, ...removalSteps({ storage: deployed?.storage, target, leftovers }, run)],
  };
}

/** Flux's labels name no cluster. This returns the evidence, if any, that the HelmRelease was never in this cluster. */
async function lackedThen(
  client: Client,
  owners: readonly NamespacedName[],
  deployedAt = '',
): Promise<string | undefined> {
  const isLater = ({ metadata }: KubeObject): boolean =>
    Date.parse(metadata.creationTimestamp) > Date.parse(deployedAt);
  for (const name of new Set(owners.map(({ namespace }) => namespace))) {
    const namespace = await client.get(metadataOnly(Namespaces), { name });
    if (!namespace) return `has no namespace ${name}`;
    if (isLater(namespace)) return `got namespace ${name} only afterwards`;
  }
  const name = 'helmreleases.helm.toolkit.fluxcd.io';
  const crd = await ifReadable(client.get(metadataOnly(CustomResourceDefinitions), { name }));
  return crd && isLater(crd) ? "got Flux's CRD only afterwards" : undefined;
}

/** Finds, among the histories of that name in these namespaces, the one that last deployed to the target. */
async function lastDeployed(
  client: Client,
  target: NamespacedName,
  namespaces: Set<string>,
): Promise<Deployed | undefined> {
  const found: Deployed[] = [];
  for (const namespace of namespaces) {
    const storage = { namespace, name: target.name };
    const history = await readHistory(client, storage);
    const payload = hasNoRelease(history) ? undefined : await newestPayload(client, history);
    if (payload?.namespace === target.namespace) found.push({ storage, history, payload });
  }
  const version = ({ history }: Deployed): number => Date.parse(history.at(-1)?.createdAt ?? '');
  return found.sort((a, b) => version(b) - version(a))[0];
}

async function newestPayload(client: Client, history: History): Promise<Payload | undefined> {
  for (const revision of history.toReversed()) {
    const read = await readPayload(client, revision);
    if (read.state === 'read') return read.payload;
  }
  return undefined;
}

/** The objects of the newest manifest that exist, and are still the release's. */
async function storedObjects(client: Client, history: History, target: NamespacedName): Promise<ReleaseObject[]> {
  const payload = await newestPayload(client, history);
  const objects: ReleaseObject[] = [];
  for (const ref of await manifestObjects(client, payload?.manifest ?? '', target.namespace)) {
    const kind = await client.discover(ref.apiVersion, ref.kind);
    const live = kind && (await ifReadable(client.get(metadataOnly(kind), ref)));
    const object = live && toReleaseObject(ref, live);
    if (object && formatKey(object.release) === formatKey(target)) objects.push(object);
  }
  return objects;
}

function helmReleaseOf({ metadata: { labels = {} } }: KubeObject): NamespacedName[] {
  const [namespace = '', name = ''] = [labels[NAMESPACE_LABEL], labels[NAME_LABEL]];
  return NAME.test(namespace) && NAME.test(name) ? [{ namespace, name }] : [];
}
