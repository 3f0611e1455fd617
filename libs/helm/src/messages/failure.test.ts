import { describe, expect, test } from 'vitest';
import { cleanLine } from './clean';
import { explainFailure } from './failure';
import { parseMissingPermission } from './missing-permission';

describe('explainFailure', () => {
  const debug = (file: string, text: string) =>
    `${file}.go:12: 2030-01-01 00:00:00.1 +0000 UTC m=+1.0 [debug] ${text}\n`;
  const run = { command: 'upgrade', release: { namespace: 'shop', name: 'web' } };
  const unready = debug('ready', 'Deployment is not ready: shop/web. 0 out of 1 expected pods are ready');

  test.each([
    [
      'drops warnings and logs',
      `W0101 00:00:00.1 1 a.go:1] x\nError: UPGRADE FAILED: no\n${debug('helm', 'x\ny')}`,
      'no',
    ],
    ['joins a list', 'Error: 2 errors occurred:\n\t* one\n\t* two\n\n', '2 errors occurred: one; two'],
    [
      'names what Helm 3 waited for',
      `${unready}${debug('ready', 'StatefulSet is ready: shop/db. 1 out of 1')}Error: context deadline exceeded\n`,
      'timed out waiting for Deployment shop/web to be ready',
    ],
    [
      'blames the hook, not a workload that was unready before it',
      `${unready}${debug('client', 'Watching for changes to Job seed with timeout of 1s')}` +
        'Error: failed post-install: 1 error occurred:\n\t* timed out waiting for the condition\n\n',
      'failed post-install: timed out waiting for hook Job seed',
    ],
    ["passes over an error in a hook's log", 'Logs for pod: a\nError: hunter2\nError: job failed\n', 'job failed'],
    [
      'drops the dump of an immutable field',
      'Error: spec.template: Invalid value: core.Spec{Env:{"hunter2"}}: field is immutable',
      'spec.template: Invalid value: {...}: field is immutable',
    ],
    [
      'does not blame a workload for a dead cluster',
      'Error: Kubernetes cluster unreachable: Get "https://127.0.0.1:1/version": context deadline exceeded\n',
      'Kubernetes cluster unreachable: timed out',
    ],
    [
      'drops the local port',
      'Error: read tcp 127.0.0.1:51234->127.0.0.1:6443: reset',
      'read tcp 127.0.0.1:6443: reset',
    ],
    ['drops addresses in memory', 'Error: Invalid value: (*int64)(0xc000123456)', 'Invalid value: (*int64)(...)'],
    ['drops the start of a scalar', 'Error: cannot unmarshal !!str `hunter2...` into', 'cannot unmarshal !!str into'],
    ['drops terminal controls', 'Error: \x1b[31mred\x1b[0m\x07\r\u202eend', 'red end'],
  ])('%s', (_claim, stderr, message) => {
    expect(explainFailure(stderr, run)?.message).toBe(message);
  });

  const job = { apiVersion: 'batch/v1', kind: 'Job', namespace: 'shop', name: 'seed' };
  const waited = 'resource Job/shop/seed not ready. status: Failed';

  test.each([
    ['upgrade', 'pre-upgrade hooks failed: job seed failed: BackoffLimitExceeded', { type: 'HookFailed', object: job }],
    ['upgrade', waited, { type: 'WorkloadFailed', object: job }],
    ['rollback', waited, { type: 'HookFailed', object: job }],
    ['rollback', `release "web" failed: ${waited}`, { type: 'WorkloadFailed', object: job }],
    ['upgrade', waited.replace('Job', 'Widget'), { type: 'WorkloadFailed' }],
    ['upgrade', `execution error at (a/templates/b.yaml:1:2): ${waited}`, { type: 'RenderFailed' }],
    ['upgrade', 'namespaces "other" not found', { type: 'HelmFailed' }],
  ])('the cause of a failed %s that says "%s" has its type', (command, error, cause) => {
    expect(explainFailure(`Error: ${error}`, { ...run, command })?.cause).toEqual(cause);
  });

  test('a cause has no object whose name the message hides', () => {
    const sources = { files: new Map(), clear: ['shop'], secrets: ['xk29vq'] };
    const error = explainFailure(`Error: ${waited.replace('seed', 'xk29vq')}`, run, sources);
    expect(error).toEqual({ message: expect.stringContaining('<hidden>'), cause: { type: 'WorkloadFailed' } });
  });

  test('repeats nothing of an output with no error in it', () => {
    expect(explainFailure('panic: hunter2\n', run)).toBeUndefined();
  });
});

test('a line is bounded', () => {
  expect(cleanLine('word '.repeat(100_000))).toHaveLength(800);
});

test.each([
  [
    'deployments.apps is forbidden: User "a:b" cannot create resource "deployments" in API group "apps" in the namespace "shop"',
    { user: 'a:b', verb: 'create', group: 'apps', resource: 'deployments', namespace: 'shop' },
  ],
  [
    'User \\"me\\" cannot get resource \\"nodes/proxy\\" in API group \\"\\" at the cluster scope',
    { user: 'me', verb: 'get', group: '', resource: 'nodes/proxy' },
  ],
  ['pods "a" is forbidden: exceeded quota', undefined],
  ['User "$(reboot)" cannot get resource "pods" in API group "" at the cluster scope', undefined],
])('the missing permission in: %s', (message, expected) => {
  expect(parseMissingPermission(message)).toEqual(expected);
});
