// What a HelmRelease leaves behind when it is deleted while suspended. It is found without any note of the move, so
// that a move by commits is finished in the same way.
import { Releases, type Release } from '@belay/api';
import { HelmReleases, locationOf, NAME_LABEL, NAMESPACE_LABEL } from '@belay/flux';
import { HelmStorage, toHistory, withPayload, type History } from '@belay/helm';
import { formatKey, isTerminating, type AnyObject, type Client, type Key } from '@belay/k8s';
import { objectDependenciesOf, storageOf } from '@belay/releases';
import { childOf } from '@belay/values';
import { ifReadable, listVisible } from '../../cluster';
import type { MoveContext } from './move';
import { HelmCharts, markOf } from './objects';

/** The histories in other namespaces that describe the Release's objects. A `helm uninstall` there would delete those. */
export async function findOldHistories(context: MoveContext, release: Release, storage: Client): Promise<History[]> {
  const target = storageOf(release);
  const list = async (namespace?: string): Promise<History | undefined> => {
    const secrets = await ifReadable(
      storage.list(HelmStorage, { namespace, labels: { owner: 'helm', name: target.name } }),
    );
    return secrets && toHistory(secrets);
  };
  const likely = new Set([release.metadata.namespace, markOf(release)?.storageNamespace ?? target.namespace]);
  const revisions = (await list()) ?? (await Promise.all([...likely].map(list))).flatMap((each) => each ?? []);

  const histories: History[] = [];
  for (const namespace of new Set(revisions.map((revision) => revision.release.namespace))) {
    const history = revisions.filter((revision) => revision.release.namespace === namespace);
    if (namespace === target.namespace || (await objectsNamespaceOf(storage, history)) !== target.namespace) continue;
    if (!(await isInUse(context, release, { namespace, name: target.name }))) histories.push(history);
  }
  return histories;
}

async function objectsNamespaceOf(storage: Client, history: History): Promise<string | undefined> {
  for (const revision of history.toReversed()) {
    const found = await ifReadable(
      withPayload(storage, revision, {}, (read) => (read.state === 'read' ? read.payload.namespace : undefined)),
    );
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The list is live, because a HelmRelease that was made a moment ago may be moving the release back. */
async function isInUse({ session }: MoveContext, release: Release, history: Key): Promise<boolean> {
  const helmReleases = await listVisible({ ...session, namespace: release.metadata.namespace }, HelmReleases);
  return helmReleases.some((each) => {
    const { name, storageNamespace: namespace } = locationOf(each);
    const isSameCluster = each.spec.kubeConfig?.secretRef?.name === release.spec.kubeConfig?.secretRef.name;
    return isSameCluster && formatKey({ namespace, name }) === formatKey(history);
  });
}

/** The HelmCharts that Flux made for the HelmRelease, and that nothing names. source-controller would keep them current. */
export async function findOldCharts(context: MoveContext, { metadata }: Release): Promise<AnyObject[]> {
  const { namespace, name } = metadata;
  const selector = `${NAME_LABEL}=${name},${NAMESPACE_LABEL}=${namespace}`;
  // No label can hold a longer name, so Flux made no HelmChart for one.
  const charts = name.length > 63 ? [] : await listVisible({ ...context.session, namespace }, HelmCharts, selector);
  const references = [
    ...context.releases.map((each) => [each.metadata, childOf(each.spec.chart, 'sourceRef')] as const),
    ...[...context.helmReleases.values()].map(
      ({ whole }) => [whole.metadata, childOf(whole.spec, 'chartRef')] as const,
    ),
  ];
  const isNamed = ({ metadata: chart }: AnyObject): boolean =>
    references.some(
      ([home, ref]) =>
        childOf(ref, 'kind') === HelmCharts.kind &&
        childOf(ref, 'name') === chart.name &&
        (childOf(ref, 'namespace') || home.namespace) === chart.namespace,
    );
  // The chart's own objects have the same labels.
  const isFluxs = ({ metadata: chart }: AnyObject): boolean =>
    chart.name === `${namespace}-${name}` && !chart.annotations?.['meta.helm.sh/release-name'];
  return charts.filter((chart) => isFluxs(chart) && !isTerminating(chart) && !isNamed(chart));
}

/** The Releases that wait for the HelmRelease of this one's name, having moved before it. */
export async function findOldDependents({ session }: MoveContext, { metadata }: Release): Promise<Release[]> {
  const releases = await listVisible({ ...session, namespace: metadata.namespace }, Releases);
  return releases.filter(
    (each) =>
      !each.spec.kubeConfig &&
      objectDependenciesOf(each).some(
        (ref) => ref.kind === HelmReleases.kind && formatKey(ref) === formatKey(metadata),
      ),
  );
}

export async function hasLeftovers(context: MoveContext, release: Release, storage: Client): Promise<boolean> {
  const found = await Promise.all([
    findOldHistories(context, release, storage),
    findOldCharts(context, release),
    findOldDependents(context, release),
  ]);
  return found.some((each) => each.length > 0);
}
