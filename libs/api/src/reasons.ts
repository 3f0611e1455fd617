/** The reasons of a Release's `Ready` condition, and what each means. */
export const REASONS = {
  Deployed: "The newest revision is deployed, and was made from today's chart and values.",
  Progressing: 'An install, an upgrade, a rollback or a test is running, or is about to.',
  Suspended: 'The Release differs from what is deployed, and `spec.suspend` holds the change back.',
  AwaitingStage: 'Its ReleaseSet keeps it suspended until the rollout reaches its cluster.',
  AwaitingApproval: 'The upgrade in `status.plan` waits for `belay approve`.',
  RolledBack: 'It is at the revision that `belay rollback` asked for, until its spec is edited or `belay resume`.',
  OwnershipConflict: 'Another object owns the Helm release. This one waits in the queue.',
  NotAdopted:
    'The Helm release exists, this Release did not make it or has another chart, and `spec.adopt` is unset or, after a restore, does not count.',
  ChartUnavailable:
    'The chart cannot be fetched or read, or its source has withdrawn or replaced the deployed version.',
  InvalidValues: 'A source of values is missing, cannot be read, or is past a limit.',
  AccessDenied: 'The identity that deploys the release lacks a permission, or the target is closed to this namespace.',
  InvalidKubeConfig: 'The kubeconfig is missing, unreadable, or uses `exec` or a file.',
  ClusterUnreachable: 'The cluster of the kubeconfig does not answer.',
  ClusterChanged: 'The kubeconfig now reaches another cluster than the one that the Release is bound to.',
  OperationInProgress: "Helm's storage shows an unfinished operation that no live replica of Belay is running.",
  DependencyNotReady: 'Something in `spec.dependsOn` is missing or not ready, or the dependencies form a cycle.',
  InstallFailed: 'The last install failed. It is tried again as `spec.remediation` says.',
  UpgradeFailed: 'The last upgrade failed. It is tried again as `spec.remediation` says.',
  RollbackFailed: 'The rollback that `belay rollback` asked for failed. It is tried again as `spec.remediation` says.',
  TestFailed: "The chart's tests failed, which counts as a failed revision.",
  Uninstalling: 'The Release is being deleted, and nothing is in the way.',
  UninstallBlocked: 'The Release is being deleted, and something is in the way. The message names it.',
} as const;

export type Reason = keyof typeof REASONS;
