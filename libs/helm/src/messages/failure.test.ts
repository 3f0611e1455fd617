import { describe, expect, test } from 'vitest';
import { cleanLine } from './clean';
import { explainFailure } from './failure';
import { parseMissingPermission } from './missing-permission';

describe('explainFailure', () => {
  const debug = (file: string, text: string) =>
    `${file}.go:12: 2030-01-01 00:00:00.1 +0000 UTC m=+1.0 [debug] ${text}\n`;

  test.each([
    [
      'drops warnings and logs',
      `W0101 00:00:00.1 1 a.go:1] x\nError: UPGRADE FAILED: no\n${debug('helm', 'x\ny')}`,
      'no',
    ],
    ['joins a list', 'Error: 2 errors occurred:\n\t* one\n\t* two\n\n', '2 errors occurred: one; two'],
    [
      'drops the dump of an immutable field',
      'Error: spec.template: Invalid value: core.Spec{Env:{"hunter2"}}: field is immutable',
      'spec.template: Invalid value: {...}: field is immutable',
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
    expect(explainFailure(stderr)?.message).toBe(message);
  });

  test.each([
    ['execution error at (a/templates/b.yaml:1:2): Kubernetes cluster unreachable', 'RenderFailed'],
    ['Kubernetes cluster unreachable: Get "https://127.0.0.1:1/version": EOF', 'HelmFailed'],
    ['kubernetes cluster unreachable: Get "https://127.0.0.1:1/version": EOF', 'HelmFailed'],
    ['could not get apiVersions from Kubernetes: unknown', 'HelmFailed'],
  ])('the cause of "%s" is %s', (error, type) => {
    expect(explainFailure(`Error: INSTALLATION FAILED: ${error}`)?.cause).toEqual({ type });
  });

  test('repeats nothing of an output with no error in it', () => {
    expect(explainFailure('panic: hunter2\n')).toBeUndefined();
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
