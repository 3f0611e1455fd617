import type { ResolvedChart } from './chart';
import { labellerFlags } from './labels';
import { dropCondition, now, setCondition, setReleased, type ManagedHelmRelease } from './object';
import { digestOf, type ReleaseClient, type ObservedRevision } from './release-client';

export type DeployCommand = 'install' | 'upgrade';

export const timeoutOf = ({ spec }: ManagedHelmRelease, action: DeployCommand | 'uninstall'): string =>
  spec[action]?.timeout ?? spec.timeout ?? '5m';

function commonFlags(object: ManagedHelmRelease, action: DeployCommand | 'uninstall'): string[] {
  const { disableWait, disableHooks } = object.spec[action] ?? {};
  const timeout = `--timeout=${timeoutOf(object, action)}`;
  return [timeout, ...(disableWait ? [] : ['--wait']), ...(disableHooks ? ['--no-hooks'] : [])];
}

/** Returns whether it stored a revision. Only then does a failure count against the retries. */
export async function deploy(
  release: ReleaseClient,
  object: ManagedHelmRelease,
  chart: ResolvedChart,
  command: DeployCommand,
): Promise<boolean> {
  const { spec, status } = object;
  status.lastAttemptedReleaseAction = command;
  if (command === 'install') status.history = undefined;
  dropCondition(object, 'Remediated');

  const before = await release.history();
  const archive = Buffer.from(await (await fetch(chart.url)).arrayBuffer());
  const flags = [
    ...[release.save(archive), '--values', '-', ...commonFlags(object, command), ...labellerFlags(object)],
    ...['--take-ownership', '--force-conflicts', '--disable-openapi-validation'],
    ...(command === 'upgrade' ? ['--reset-values', '--history-max', '5'] : spec.install?.replace ? ['--replace'] : []),
  ];
  const error = await release.helm(command, flags, JSON.stringify(spec.values ?? {}));
  const after = await release.last();
  // A repair may amend or delete the last revision while helm runs, and neither makes a revision of ours.
  const isStored = after !== undefined && !before.some(({ uid }) => uid === after.revision.uid);
  if (isStored) {
    status.history = [snapshotOf(release, object, after), ...(status.history ?? []).slice(0, 1)];
    status.inventory = await release.inventory(after);
  }

  const verb = command === 'install' ? 'Install' : 'Upgrade';
  const what = `release ${release.location.targetNamespace}/${release.location.name}`;
  if (error === undefined) setReleased(object, 'True', `${verb}Succeeded`, `Helm ${command} succeeded for ${what}`);
  else setReleased(object, 'False', `${verb}Failed`, `Helm ${command} failed for ${what}: ${error}`);
  if (error !== undefined && isStored) status[`${command}Failures`] = (status[`${command}Failures`] ?? 0) + 1;
  return isStored;
}

/**
 * Uninstalls a release that was deleted or has moved. Like Flux, it does nothing and succeeds if the history is empty.
 */
export async function uninstall(release: ReleaseClient, object: ManagedHelmRelease): Promise<boolean> {
  const { spec, status } = object;
  const current = status.history?.[0];
  if (!current) return true;
  const last = await release.last();
  if (last ? last.payload.status === 'uninstalled' && spec.uninstall?.keepHistory : await release.isEmpty()) {
    setReleased(object, 'False', 'UninstallSucceeded', `Release ${current.name} was not found, or was uninstalled`);
    return true;
  }
  const error = last ? await runUninstall(release, object, last) : 'no release provided';
  if (error) {
    setReleased(object, 'False', 'UninstallFailed', `Helm uninstall failed for release ${current.name}: ${error}`);
    return false;
  }
  status.inventory = undefined;
  setReleased(object, 'False', 'UninstallSucceeded', `Helm uninstall succeeded for release ${current.name}`);
  return true;
}

/** Uninstalls a failed release. As in Flux, `Ready` keeps reporting the failure that is being remediated. */
export async function remediate(
  release: ReleaseClient,
  object: ManagedHelmRelease,
  last: ObservedRevision,
): Promise<void> {
  const error = await runUninstall(release, object, last);
  const what = `Helm uninstall remediation for release ${release.location.name}`;
  if (error) setCondition(object, 'Remediated', 'False', 'UninstallFailed', `${what} failed: ${error}`);
  else setCondition(object, 'Remediated', 'True', 'UninstallSucceeded', `${what} succeeded`);
}

async function runUninstall(
  release: ReleaseClient,
  object: ManagedHelmRelease,
  last: ObservedRevision,
): Promise<string | undefined> {
  const keep = object.spec.uninstall?.keepHistory ? ['--keep-history'] : [];
  const error = await release.helm('uninstall', [...commonFlags(object, 'uninstall'), ...keep]);
  const current = object.status.history?.[0];
  if (current?.version !== last.revision.number) return error ?? 'release mismatch';
  // Flux notes what its own uninstall wrote, so it still knows a revision whose hook has failed.
  const after = await release.last();
  Object.assign(current, { status: after?.payload.status ?? 'uninstalled', digest: after?.digest ?? digestOf('') });
  return error;
}

type Snapshot = NonNullable<ManagedHelmRelease['status']['history']>[number];

function snapshotOf(
  { location }: ReleaseClient,
  { spec }: ManagedHelmRelease,
  { revision, payload, digest }: ObservedRevision,
): Snapshot {
  return {
    name: location.name,
    namespace: location.targetNamespace,
    version: revision.number,
    status: payload.status,
    digest,
    configDigest: digestOf(spec.values),
    chartName: payload.chart.name,
    chartVersion: payload.chart.version,
    firstDeployed: now(),
    lastDeployed: now(),
  };
}
