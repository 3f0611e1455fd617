import { INSTANCE_LABEL, LOCAL_CLUSTER, type Ownership } from '@belay/api';
import { quote } from '@belay/charts';
import { failureOf } from '@belay/flux';
import { describeObject, type History } from '@belay/helm';
import { describeCondition } from '@belay/inputs';
import { formatKey } from '@belay/k8s';
import {
  describeObjects,
  describeOwner,
  describeSource,
  hasNoRelease,
  isMadeByBelay,
  labelledOwner,
  linkOf,
  listSome,
  sourceOf,
} from '@belay/releases';
import { describeChanges } from '../steering/plan';
import type { ObjectSummary } from '../status/summary';
import { age } from '../terminal/time';
import { waiting } from './conflict';
import type { Detail } from './explanation';
import type { ReleaseView } from './facts';

/** What the status does not say, as far as the user may read it. */
export function detailsOf(view: ReleaseView): Detail[] {
  const { summary, history, record, foreign, claim, now } = view;
  const queue = waiting(view).map(
    ({ owner }) => `${formatKey(owner)}${owner.uid === claim.owner.uid ? ' (this one)' : ''}`,
  );
  const lock = record?.spec.lock;
  return [
    ...detail('Helm', describeStorage(summary, history)),
    ...detail('Catalog', describeCatalog(view)),
    ...detail('Source', describeFluxSource(view)),
    ...planOf(view),
    ...detail('Owner', foreign && describeOwner(foreign.spec.owner)),
    ...detail('In line', queue.length > 1 && listSome(queue)),
    ...detail(
      'Lock',
      lock && `${lock.operation}, taken ${age(lock.since, now)} ago by ${describeReplica(view, lock.replica)}`,
    ),
    ...detail('Kept', view.release.status.kept?.map(describeObject).join(', ')),
    ...leftoversOf(record),
  ];
}

function planOf({ cause, release: { status } }: ReleaseView): Detail[] {
  const plan = cause?.type === 'AwaitingApproval' ? status.plan : undefined;
  return plan ? [{ label: 'Plan', text: plan.id }, ...describeChanges(plan)] : [];
}

export function leftoversOf(record: Ownership | undefined): Detail[] {
  const leftovers = record?.spec.leftovers ?? [];
  return detail('Left', leftovers.length > 0 && describeObjects(leftovers));
}

export function describeStorage(summary: ObjectSummary, history?: History): string | undefined {
  const { release, revision, chartName, chartVersion } = summary;
  if (!release) return undefined;
  const { cluster } = release;
  const where = formatKey(release) + (cluster && cluster !== LOCAL_CLUSTER ? ` in cluster ${cluster}` : '');
  const chart = chartName && chartVersion ? [`chart ${chartName} ${chartVersion}`] : [];
  const revisions = history ? describeHistory(history) : revision ? [`revision ${revision}`] : [];
  const parts = [...chart, ...revisions];
  return parts.length > 0 ? `${where}: ${parts.join(', ')}` : where;
}

function describeHistory(history: History): string[] {
  const newest = history.at(-1);
  if (!newest || hasNoRelease(history)) return ['no revision stored'];
  const maker = isMadeByBelay(newest)
    ? ''
    : labelledOwner(history)
      ? ' (made outside Belay)'
      : ' (never managed by Belay)';
  const deployed = history.findLast(({ status }) => status === 'deployed');
  return [
    `revision ${newest.number} ${newest.status}${maker}`,
    ...(deployed && deployed !== newest ? [`last good revision ${deployed.number}`] : []),
  ];
}

function describeCatalog({ release }: ReleaseView): string {
  const entry = release.spec.chart.catalogRef?.name;
  const link = linkOf(release);
  const isMissing = release.metadata.labels?.[INSTANCE_LABEL.missing] !== undefined;
  return [
    entry && `chart of CatalogEntry ${entry}`,
    link && `made for ${link.kind}.${link.group} ${link.name}${isMissing ? ', which is gone' : ''}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** A source that fails keeps its last artifact, so the Release's own status says nothing of that. */
function describeFluxSource({ release, source, cause }: ReleaseView): string | undefined {
  const key = sourceOf(release);
  if (!key) return undefined;
  const revision = source?.status?.artifact?.revision;
  const failure = source && cause?.type !== 'SourceNotReady' && failureOf(source);
  return [
    describeSource(key),
    revision && `at revision ${quote(revision, 120)}`,
    failure && `which is not ready: ${describeCondition(failure)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function describeReplica({ liveness }: ReleaseView, name: string): string {
  const isDead = liveness && !liveness.replicas.some((replica) => replica.name === name);
  return isDead ? `${name}, which has died since` : name;
}

export function detail(label: string, text: string | false | undefined): Detail[] {
  return text ? [{ label, text }] : [];
}
