import type { Chart } from './chart';
import { labellerFlags } from './labels';
import { dropCondition, now, setCondition, setReleased, type Subject } from './object';
import { digestOf, type Site, type Stored } from './site';

export type Command = 'install' | 'upgrade';

export const timeoutOf = ({ spec }: Subject, action: Command | 'uninstall'): string =>
  spec[action]?.timeout ?? spec.timeout ?? '5m';

function commonFlags(subject: Subject, action: Command | 'uninstall'): string[] {
  const { disableWait, disableHooks } = subject.spec[action] ?? {};
  const timeout = `--timeout=${timeoutOf(subject, action)}`;
  return [timeout, ...(disableWait ? [] : ['--wait']), ...(disableHooks ? ['--no-hooks'] : [])];
}

/** Returns whether it stored a revision. Only then does a failure count against the retries. */
export async function deploy(site: Site, subject: Subject, chart: Chart, command: Command): Promise<boolean> {
  const { spec, status } = subject;
  status.lastAttemptedReleaseAction = command;
  if (command === 'install') status.history = undefined;
  dropCondition(subject, 'Remediated');

  const before = await site.history();
  const archive = Buffer.from(await (await fetch(chart.url)).arrayBuffer());
  const flags = [
    ...[site.save(archive), '--values', '-', ...commonFlags(subject, command), ...labellerFlags(subject)],
    ...['--take-ownership', '--force-conflicts', '--disable-openapi-validation'],
    ...(command === 'upgrade' ? ['--reset-values', '--history-max', '5'] : spec.install?.replace ? ['--replace'] : []),
  ];
  const error = await site.helm(command, flags, JSON.stringify(spec.values ?? {}));
  const after = await site.last();
  // A repair may amend or delete the last revision while helm runs, and neither makes a revision of ours.
  const isStored = after !== undefined && !before.some(({ uid }) => uid === after.revision.uid);
  if (isStored) {
    status.history = [snapshotOf(site, subject, after), ...(status.history ?? []).slice(0, 1)];
    status.inventory = await site.inventory(after);
  }

  const verb = command === 'install' ? 'Install' : 'Upgrade';
  const release = `release ${site.location.targetNamespace}/${site.location.name}`;
  if (error === undefined) setReleased(subject, 'True', `${verb}Succeeded`, `Helm ${command} succeeded for ${release}`);
  else setReleased(subject, 'False', `${verb}Failed`, `Helm ${command} failed for ${release}: ${error}`);
  if (error !== undefined && isStored) status[`${command}Failures`] = (status[`${command}Failures`] ?? 0) + 1;
  return isStored;
}

/** For a deletion, or a release that has moved. With no history it uninstalls nothing, and calls that done. */
export async function uninstall(site: Site, subject: Subject): Promise<boolean> {
  const { spec, status } = subject;
  const current = status.history?.[0];
  if (!current) return true;
  const last = await site.last();
  if (last ? last.payload.status === 'uninstalled' && spec.uninstall?.keepHistory : await site.isEmpty()) {
    setReleased(subject, 'False', 'UninstallSucceeded', `Release ${current.name} was not found, or was uninstalled`);
    return true;
  }
  const error = last ? await runUninstall(site, subject, last) : 'no release provided';
  if (error) {
    setReleased(subject, 'False', 'UninstallFailed', `Helm uninstall failed for release ${current.name}: ${error}`);
    return false;
  }
  status.inventory = undefined;
  setReleased(subject, 'False', 'UninstallSucceeded', `Helm uninstall succeeded for release ${current.name}`);
  return true;
}

/** `Ready` goes on telling of the failure that is being remediated. */
export async function remediate(site: Site, subject: Subject, last: Stored): Promise<void> {
  const error = await runUninstall(site, subject, last);
  const what = `Helm uninstall remediation for release ${site.location.name}`;
  if (error) setCondition(subject, 'Remediated', 'False', 'UninstallFailed', `${what} failed: ${error}`);
  else setCondition(subject, 'Remediated', 'True', 'UninstallSucceeded', `${what} succeeded`);
}

async function runUninstall(site: Site, subject: Subject, last: Stored): Promise<string | undefined> {
  const keep = subject.spec.uninstall?.keepHistory ? ['--keep-history'] : [];
  const error = await site.helm('uninstall', [...commonFlags(subject, 'uninstall'), ...keep]);
  const current = subject.status.history?.[0];
  if (current?.version !== last.revision.number) return error ?? 'release mismatch';
  // Flux notes what its own uninstall wrote, so it still knows a revision whose hook has failed.
  const after = await site.last();
  Object.assign(current, { status: after?.payload.status ?? 'uninstalled', digest: after?.digest ?? digestOf('') });
  return error;
}

type Snapshot = NonNullable<Subject['status']['history']>[number];

function snapshotOf({ location }: Site, { spec }: Subject, { revision, payload, digest }: Stored): Snapshot {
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
