import { expect, test } from 'vitest';
import { sampleHelmRelease } from '../sample';
import { isUnfinishedInstall, planRepair, storageErrorOf, type StoredProblem, type StoredRevision } from './repair';

interface Given {
  /** Revisions from `first` up. By default 2 is uninstalling. */
  stored?: string[];
  first?: number;
  /** A problem of the newest revision, besides being unfinished. */
  problem?: StoredProblem<StoredRevision>['type'];
  installHook?: boolean;
  conditions?: object[];
  spec?: object;
  hasHistory?: boolean;
}

function planFor({ stored = ['superseded', 'uninstalling'], first = 1, hasHistory = true, ...given }: Given): string {
  const history = stored.map((status, index) => ({ number: first + index, uid: `u${index}`, status }));
  const revision = history.at(-1);
  const isUnfinished = given.problem !== 'undecodable' && /^(pending|uninstalling)/.test(revision.status);
  const types = [...(isUnfinished ? ['unfinished'] : []), ...(given.problem ? [given.problem] : [])];
  const status = {
    storageNamespace: 'shop',
    conditions: given.conditions,
    history: hasHistory ? [{ name: 'web' }] : [],
  };
  const plan = planRepair(sampleHelmRelease({ metadata: { generation: 2 }, spec: given.spec, status }), {
    history,
    problems: types.map((type) => ({ type, revision })),
    hasUnfinishedInstallHook: given.installHook ?? false,
  });
  if (plan.type === 'amend') return `amend ${plan.problems.map(({ type }) => type).join()}`;
  return plan.type === 'delete' ? `delete ${[...plan.below, plan.revision].map(({ number }) => number)}` : plan.type;
}

const reconciling = { type: 'Reconciling', status: 'True' };
const failing = (message: string, more = {}) => ({ type: 'Ready', status: 'False', message, ...more });
const looping = [reconciling, failing('"web" has no deployed releases')];
const uninstallFailed = [reconciling, { type: 'Released', status: 'False', reason: 'UninstallFailed' }];
const renamed = { releaseName: 'other' };

// prettier-ignore
test.each<[string, Given, string]>([
  ['a release that works needs nothing', { stored: ['deployed'] }, 'none'],
  ['a pending revision is left to Flux', { stored: ['pending-install'], installHook: true }, 'leave to Flux'],
  ['an uninstall that broke off is amended while Flux is idle', {}, 'amend unfinished'],
  ['and while it loops, though it is Reconciling then', { conditions: looping }, 'amend unfinished'],
  ['on either message', { conditions: [reconciling, failing("unable to determine state for release with status 'uninstalling'")] }, 'amend unfinished'],
  ['and between two turns of the loop', { conditions: [reconciling], hasHistory: false }, 'amend unfinished'],
  ['a remediation that is running is left to Flux', { conditions: [reconciling, failing('Helm install failed')] }, 'leave to Flux'],
  ['so is an uninstall that it retries', { conditions: uninstallFailed }, 'leave to Flux'],
  ['a retry of anything else is no uninstall', { stored: ['deployed'], problem: 'removed API', conditions: [reconciling] }, 'amend removed API'],
  ['an error about an earlier spec does not end that', { conditions: [reconciling, failing('has no deployed releases', { observedGeneration: 1 })] }, 'leave to Flux'],
  ['one about this spec does', { conditions: [reconciling, failing('has no deployed releases', { observedGeneration: 2 })] }, 'amend unfinished'],
  ['a renamed release is left to Flux, whatever it last said', { spec: renamed, conditions: looping }, 'leave to Flux'],
  ['so is one whose storage moves', { spec: { storageNamespace: 'other' } }, 'leave to Flux'],
  ['but not with no history, since Flux then uninstalls nothing', { spec: { storageNamespace: 'other' }, hasHistory: false }, 'amend unfinished'],
  ['a removed API that fails its uninstall is edited, and nothing else', { spec: renamed, conditions: uninstallFailed, problem: 'removed API' }, 'amend removed API'],
  ['not before that has failed', { spec: renamed, problem: 'removed API' }, 'leave to Flux'],
  ['nor while the release works', { stored: ['deployed'], problem: 'removed API', conditions: [{ type: 'Ready', status: 'True' }] }, 'none'],
  ['a first install with a hook to run is deleted, so that Flux installs', { stored: ['uninstalling'], installHook: true }, 'delete 1'],
  ['with every failed revision below', { stored: ['failed', 'failed', 'uninstalling'], first: 3, installHook: true }, 'delete 3,4,5'],
  ['with no hook to run, it is amended', { stored: ['uninstalling'] }, 'amend unfinished'],
  ['so is a release that once worked', { installHook: true }, 'amend unfinished'],
  ['or whose earlier revisions are not known', { stored: ['uninstalling'], first: 7, installHook: true }, 'amend unfinished'],
  ['an install that merely failed is no repair', { stored: ['failed'], installHook: true }, 'none'],
  ['an undecodable revision is deleted', { stored: ['superseded', 'deployed'], problem: 'undecodable' }, 'delete 2'],
])('%s', (_, given, expected) => expect(planFor(given)).toBe(expected));

test.each([
  ['only failed revisions below', ['failed', 'uninstalling'], [], true],
  ['one that worked among them', ['superseded', 'failed', 'uninstalling'], [], false],
  ['one that cannot be read, and may have worked', ['failed', 'uninstalling'], ['undecodable', 'unfinished'], false],
  ['nothing stored', [], [], false],
])('whether a release with %s is an unfinished first install', (_, stored, types, expected) => {
  const history = stored.map((status, index) => ({ number: index + 1, uid: `u${index}`, status }));
  const problems = types.map((type, index) => ({ type, revision: history[index] }));
  expect(isUnfinishedInstall({ history, problems, hasUnfinishedInstallHook: true })).toBe(expected);
});

test.each([
  ['False', 'Helm upgrade failed: "web" has no deployed releases', 'no deployed revision'],
  ['False', "unable to determine state for release with status 'uninstalling'", 'no deployed revision'],
  ['False', 'no revision for release "web"', 'no readable revision'],
  ['False', 'Helm upgrade failed: release: already exists', 'revision exists'],
  ['False', 'unable to build kubernetes objects from current release manifest', 'unusable manifest'],
  ['False', 'chart not found', undefined],
  ['False', undefined, undefined],
  ['Unknown', '"web" has no deployed releases', undefined],
])('Ready=%s with the message %j shows the storage error %j', (status, message, expected) => {
  const conditions = [{ type: 'Ready', status, message }];
  expect(storageErrorOf(sampleHelmRelease({ status: { conditions } }))).toBe(expected);
});
