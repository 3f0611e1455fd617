// The fields that say how Helm's actions are run, and what follows a failure.
import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '@belay/api';
import { isValues, type Values } from '@belay/values';
import * as z from 'zod';
import { compact } from './conversion';
import type { SpecReader } from './reader';

type Action = 'install' | 'upgrade' | 'rollback';

const NO_UNINSTALL = 'Only its deletion uninstalls a Release.';
const SERVER_SIDE = 'Belay always applies server-side.';

export function convertActions(spec: SpecReader): Values {
  const test = convertTest(spec);
  const { remediation, onInstall } = convertRemediation(spec);
  // Flux rolls back only as a remediation, so without one the settings of a rollback decide nothing.
  const actions: Action[] = remediation.rollback ? ['install', 'upgrade', 'rollback'] : ['install', 'upgrade'];
  const isOffForAll = (flag: string): boolean => actions.map((each) => spec.flag(`${each}.${flag}`)).every(Boolean);

  const timeout = spec.copy('timeout');
  const neverWaits = isOffForAll('disableWait');
  const overrides = (action: Action): Values => ({
    timeout: unlessSame(spec.copy(`${action}.timeout`), timeout),
    wait: spec.flag(`${action}.disableWait`) && !neverWaits ? false : undefined,
    skipHooks: spec.flag(`${action}.disableHooks`) || undefined,
    cleanupOnFail: (action !== 'install' && spec.flag(`${action}.cleanupOnFail`)) || undefined,
  });
  const skipsCrds = spec.flag('install.skipCRDs');
  const installCrds = spec.copy('install.crds') ?? (skipsCrds ? 'Skip' : 'Create');
  const crds = spec.copy('upgrade.crds') ?? 'Create';
  const [installLeaves, upgradeLeaves] = ['install', 'upgrade'].map((each) =>
    spec.flag(`${each}.disableTakeOwnership`),
  );
  if (installLeaves !== upgradeLeaves)
    spec.lose(
      `${installLeaves ? 'install' : 'upgrade'}.disableTakeOwnership`,
      'takeOver is for installs and upgrades alike, so neither takes objects over.',
    );
  nameTheRest(spec);

  return {
    timeout,
    wait: neverWaits ? false : undefined,
    crds,
    takeOver: (!installLeaves && !upgradeLeaves) || undefined,
    remediation,
    install: compact({
      ...overrides('install'),
      crds: installCrds === crds ? undefined : installCrds,
      remediation: onInstall,
    }),
    upgrade: compact(overrides('upgrade')),
    rollback: compact(overrides('rollback')),
    test: compact({ ...test, timeout: unlessSame(spec.copy('test.timeout'), timeout) }),
    deletion: compact({
      skipHooks: spec.flag('uninstall.disableHooks') || undefined,
      timeout: unlessSame(spec.copy('uninstall.timeout'), timeout),
    }),
    health: convertHealth(spec, isOffForAll('disableWaitForJobs')),
  };
}

function unlessSame(timeout: unknown, general: unknown = '5m'): unknown {
  const [own, other] = [timeout, general].map((each) => (typeof each === 'string' ? parseDuration(each) : undefined));
  return own !== undefined && own === other ? undefined : timeout;
}

/** Flux's default is to give up at the first failure, so every Release says how it retries. */
function convertRemediation(spec: SpecReader): { remediation: Values; onInstall: Values | undefined } {
  const [install, upgrade] = [readRetries(spec, 'install'), readRetries(spec, 'upgrade')];
  if (install.remediatesLast) spec.lose('install.remediation.remediateLastFailure', NO_UNINSTALL);
  if (install.remediates)
    spec.note(
      'InstallRetries',
      'install.remediation.retries',
      'A failed install is retried as often, but in place: Belay does not uninstall it between attempts.',
    );
  const remediates = upgrade.remediates || upgrade.remediatesLast === true;
  const uninstalls = spec.oneOf('upgrade.remediation.strategy', 'rollback', 'uninstall') === 'uninstall';
  if (remediates && uninstalls)
    spec.lose('upgrade.remediation.strategy', `${NO_UNINSTALL} A failed upgrade is retried in place.`);
  const rollback = remediates && !uninstalls;
  const keepLastFailure = rollback && upgrade.remediatesLast === false && upgrade.policy.whenExhausted === 'Stop';
  return {
    remediation: {
      ...upgrade.policy,
      ...compact({ rollback: rollback || undefined, keepLastFailure: keepLastFailure || undefined }),
    },
    onInstall: isDeepStrictEqual(install.policy, upgrade.policy) ? undefined : install.policy,
  };
}

function readRetries(
  spec: SpecReader,
  action: Action,
): { policy: Values; remediates: boolean; remediatesLast?: boolean } {
  const strategy = spec.oneOf(`${action}.strategy.name`, 'RemediateOnFailure', 'RetryOnFailure');
  const retryInterval = spec.copy(`${action}.strategy.retryInterval`) ?? '5m';
  const retries = spec.parse(`${action}.remediation.retries`, z.int()) ?? 0;
  const remediatesLast = spec.parse(`${action}.remediation.remediateLastFailure`, z.boolean());
  if (strategy === 'RetryOnFailure') return { policy: { whenExhausted: 'Continue', retryInterval }, remediates: false };
  if (retries < 0 || retries > 1000) return { policy: { whenExhausted: 'Continue' }, remediates: true };
  return { policy: { retries, whenExhausted: 'Stop' }, remediates: retries > 0, remediatesLast };
}

function convertTest(spec: SpecReader): Values {
  const enable = spec.copy('test.enable');
  const filters = spec.parse('test.filters', z.array(z.unknown())) ?? [];
  if (enable && filters.length > 0) spec.lose('test.filters', "All of the chart's tests run.");
  for (const path of [
    'test.ignoreFailures',
    'install.remediation.ignoreTestFailures',
    'upgrade.remediation.ignoreTestFailures',
  ]) {
    if (spec.flag(path) && enable) spec.lose(path, 'A failed test fails the revision.');
  }
  return { enable };
}

const checkSchema = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  current: z.string(),
  inProgress: z.string().optional(),
  failed: z.string().optional(),
});

function convertHealth(spec: SpecReader, ignoresJobs: boolean): Values | undefined {
  for (const action of ['install', 'upgrade', 'rollback']) {
    if (spec.flag(`${action}.disableWaitForJobs`) && !ignoresJobs)
      spec.lose(`${action}.disableWaitForJobs`, 'Jobs are waited for. health.ignore leaves them out of every wait.');
  }
  if (spec.oneOf('waitStrategy.name', 'poller', 'legacy') === 'legacy')
    spec.lose('waitStrategy.name', 'A wait follows kstatus. health.ignore and health.rules can change it.');
  const rules = spec.parse('healthCheckExprs', z.array(checkSchema))?.map((check) => {
    const { apiVersion, kind, current, inProgress, failed } = check;
    // Flux asks `inProgress` first, and then neither of the others.
    const unlessInProgress = (expression: string): string =>
      inProgress ? `!(${closable(inProgress)}) && (${closable(expression)})` : expression;
    const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : undefined;
    return compact({
      group,
      kind,
      current: unlessInProgress(current),
      failed: failed ? unlessInProgress(failed) : undefined,
    });
  });
  return compact({ ignore: ignoresJobs ? [{ group: 'batch', kind: 'Job' }] : undefined, rules });
}

/** A bracket after a comment would be part of the comment. */
function closable(expression: string): string {
  return expression.trim() + (expression.includes('//') ? '\n' : '');
}

/** Settings that a Release has nothing for: the value at which each matters, and what Belay does. */
const UNSUPPORTED: [path: string, matters: (value: unknown) => boolean, message: string][] = [
  ['install.serverSideApply', (value) => value !== true, SERVER_SIDE],
  ['upgrade.serverSideApply', (value) => value !== 'enabled' && value !== 'auto', SERVER_SIDE],
  ['rollback.serverSideApply', (value) => value !== 'enabled' && value !== 'auto', SERVER_SIDE],
  ['install.disableOpenAPIValidation', Boolean, 'The API server refuses an unknown field.'],
  ['upgrade.disableOpenAPIValidation', Boolean, 'The API server refuses an unknown field.'],
  ['upgrade.preserveValues', Boolean, 'Values are never reused. Add those that only the stored revision has.'],
  ['upgrade.chartNameChangeStrategy', (value) => value !== 'InPlaceUpdate', 'A chart of another name is an upgrade.'],
  ['rollback.recreate', Boolean, 'A rollback restarts no Pod whose template stays the same.'],
  ['uninstall.keepHistory', Boolean, "An uninstall deletes Helm's history."],
  [
    'uninstall.deletionPropagation',
    (value) => value !== 'background',
    'Objects are deleted in the background. deletion.policy: Orphan leaves the whole release.',
  ],
];

function nameTheRest(spec: SpecReader): void {
  for (const [path, matters, message] of UNSUPPORTED) {
    const value = spec.copy(path);
    if (value !== undefined && (isValues(value) || matters(value))) spec.lose(path, message);
  }
  for (const action of ['upgrade', 'rollback']) {
    if (!spec.flag(`${action}.force`)) continue;
    if (spec.copy(`${action}.serverSideApply`) === 'enabled')
      spec.note('NoEffect', `${action}.force`, 'Flux ignores it too when it applies server-side.');
    else spec.lose(`${action}.force`, 'No object is replaced. recreate makes one again when a change is immutable.');
  }
  // A deletion always waits until the objects have gone, as Flux's does by default.
  spec.copy('uninstall.disableWait');
  if (spec.flag('install.replace'))
    spec.note('NoEffect', 'install.replace', 'An install always replaces a failed or uninstalled release.');
  if (spec.copy('persistentClient') !== undefined)
    spec.note('NoEffect', 'persistentClient', 'Belay always finds the APIs that a chart has just added.');
}
