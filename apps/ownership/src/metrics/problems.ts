import { HEALTH_REASONS, REASONS, type Release } from '@belay/api';
import { hasCondition, isTerminating } from '@belay/k8s';
import { healthyCondition, readyCondition } from '@belay/releases';

/** The values of the label `problem`. Each has an alert. */
export const PROBLEMS = [
  'stuck',
  'orphaned',
  'deleting',
  'contested',
  'churning',
  'failing',
  'unhealthy',
  'unobserved',
  'held',
  'locked',
  'unprotected',
] as const;

/** A Release or a HelmRelease, or with the kind `none` a Helm release that nothing drives. */
export interface Named {
  kind: string;
  namespace: string;
  name: string;
}

export interface Problem extends Named {
  problem: (typeof PROBLEMS)[number];
  reason?: string;
}

/** For each problem. docs/monitoring.md gives these to users. */
const MAX_SERIES = { ofNamespace: 20, inAll: 500 };

/** These reasons of a `Ready` that is false have an alert of their own. */
const REPORTED_APART = new Set(['OwnershipConflict', 'OperationInProgress', 'Uninstalling', 'UninstallBlocked']);

/** The problems that a Release's own spec and conditions show. A reason that Belay does not know becomes no label. */
export function problemsOf(release: Release): Pick<Problem, 'problem' | 'reason'>[] {
  if (isTerminating(release)) return [];
  const [ready, healthy] = [readyCondition(release), healthyCondition(release)];
  const reason = ready && Object.hasOwn(REASONS, ready.reason) ? ready.reason : undefined;
  const healthReason = healthy && Object.hasOwn(HEALTH_REASONS, healthy.reason) ? healthy.reason : undefined;
  // A person has asked for this state, as by a suspension, a rollback or a rule that upgrades need approval.
  const isPaused = !hasCondition(release, 'Stalled') && !hasCondition(release, 'Reconciling');

  const problems: Pick<Problem, 'problem' | 'reason'>[] = [];
  if (release.spec.suspend && reason !== 'AwaitingStage') problems.push({ problem: 'held', reason: 'Suspended' });
  else if (ready?.status === 'False' && isPaused) problems.push({ problem: 'held', reason });
  if (ready?.status === 'False' && !isPaused && !REPORTED_APART.has(ready.reason))
    problems.push({ problem: 'failing', reason });
  if (healthy?.status === 'False') problems.push({ problem: 'unhealthy', reason: healthReason });
  else if (release.status.health?.cause) problems.push({ problem: 'unobserved', reason: healthReason });
  return problems;
}

/**
 * One series for each release that has a problem, up to a limit. A namespace's further releases are counted in one
 * series with no name, so that it cannot crowd the others out. Every replica names the same ones.
 */
export function toSeries(problems: readonly Problem[]): { labels: Partial<Problem>; count: number }[] {
  const order = ({ namespace, name, kind }: Named): string => `${namespace} ${name} ${kind}`;
  return PROBLEMS.flatMap((problem) => {
    const rest = { labels: { problem }, count: 0 };
    const series = new Map<string, { labels: Partial<Problem>; count: number }>();
    const inNamespace = new Map<string, number>();
    const sorted = problems.filter((each) => each.problem === problem).sort((a, b) => (order(a) < order(b) ? -1 : 1));
    for (const { kind, namespace, name, reason } of sorted) {
      const position = (inNamespace.get(namespace) ?? 0) + 1;
      inNamespace.set(namespace, position);
      const isNamed = position <= MAX_SERIES.ofNamespace;
      const labels = { problem, namespace, ...(isNamed && { kind, name, ...(reason && { reason }) }) };
      const key = JSON.stringify(labels);
      if (!series.has(key) && series.size < MAX_SERIES.inAll) series.set(key, { labels, count: 0 });
      (series.get(key) ?? rest).count++;
    }
    return [rest, ...series.values()];
  });
}
