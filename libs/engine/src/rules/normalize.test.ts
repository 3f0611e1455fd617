import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { normalize, ttlOf, withoutEmptyAt, withoutNullsAt, withoutTtl, withReleaseMetadata } from './normalize';
import type { ChartObject, Fields } from './object';
import { repeatingLists, withLists, withoutLists } from './repeated-keys';

function objectOf(apiVersion: string, kind: string, fields: Fields): ChartObject {
  return { ref: { apiVersion, kind, name: 'web' }, body: { metadata: {}, ...fields } };
}

const normalized = (apiVersion: string, kind: string, fields: Fields): Fields =>
  normalize(objectOf(apiVersion, kind, fields)).body;

describe('nulls', () => {
  const fields = {
    metadata: { labels: { a: null }, annotations: null },
    spec: { list: [{ a: null, b: 0 }], data: { a: null } },
    status: { a: 1 },
  };
  const metadata = { labels: { a: '' } };

  test('are dropped from a built-in kind, with its status, and are empty in a map of text', () => {
    expect(normalized('apps/v1', 'Deployment', fields)).toEqual({
      metadata,
      spec: { list: [{ b: 0 }], data: { a: '' } },
    });
  });

  test.each(['data', 'stringData', 'labels', 'annotations', 'matchLabels', 'nodeSelector'])(
    '%s is a map of text',
    (field) => {
      expect(normalized('v1', 'Pod', { [field]: { a: null } })[field]).toEqual({ a: '' });
    },
  );

  test("are all dropped from a CRD, whose schema's properties can have any name", () => {
    const body = normalized('apiextensions.k8s.io/v1', 'CustomResourceDefinition', fields);
    expect(body).toEqual({ metadata, spec: { list: [{ b: 0 }], data: {} } });
  });

  test.each(['example.com/v1', 'gateway.networking.k8s.io/v1', 'rbac.authorization.k8s.io.example/v1'])(
    'stay in a custom resource of %s, but for its metadata',
    (apiVersion) => {
      expect(normalized(apiVersion, 'Widget', fields)).toEqual({ ...fields, metadata });
    },
  );

  test('are left out exactly where the API server refused them', () => {
    const spec = { a: null, b: null, wrong: 1, list: [{ a: null }, { a: null }], map: { 'x.y/z': null } };
    expect(withoutNullsAt({ spec }, ['spec.a', 'spec.wrong', 'spec.list[1].a', 'spec.map.x.y/z', 'b'])).toEqual({
      spec: { b: null, wrong: 1, list: [{ a: null }, {}], map: {} },
    });
  });

  test('that an apply would make of an empty map or list are avoided only where the API server refused them', () => {
    const spec = { map: {}, list: [], full: { a: 1 }, text: '', other: {} };
    expect(withoutEmptyAt({ spec }, ['spec.map', 'spec.list', 'spec.full', 'spec.text'])).toEqual({
      spec: { full: { a: 1 }, text: '', other: {} },
    });
  });

  test('normalizing twice changes nothing more', () => {
    const twice = fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (spec) => {
      const once = normalize(objectOf('v1', 'Pod', { spec }));
      expect(normalize(once)).toEqual(once);
    });
    fc.assert(twice);
  });
});

describe('stringData', () => {
  test('becomes data, and wins over it', () => {
    const fields = { data: { a: 'old', b: 'kept' }, stringData: { a: 'é\n', c: null } };
    expect(normalized('v1', 'Secret', fields)).toEqual({ metadata: {}, data: { a: 'w6kK', b: 'kept', c: '' } });
  });

  test.each<[string, Fields]>([
    ['Secret', { stringData: { a: 'text', b: 1 } }],
    ['Secret', { stringData: 'text' }],
    ['Secret', {}],
    ['ConfigMap', { stringData: { a: 'text' } }],
  ])('of a %s with %j is left for the API server to judge', (kind, fields) => {
    expect(normalized('v1', kind, fields)).toEqual({ metadata: {}, ...fields });
  });
});

test("Helm's label and annotations replace the chart's own, and leave the others", () => {
  const metadata = { name: 'a', labels: { a: 'b', 'app.kubernetes.io/managed-by': 'me' }, annotations: { c: 'd' } };
  const { body } = withReleaseMetadata(objectOf('v1', 'Pod', { metadata }), { namespace: 'shop', name: 'web' });
  expect(body.metadata).toEqual({
    name: 'a',
    labels: { a: 'b', 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { c: 'd', 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': 'shop' },
  });
});

test("only a Job's TTL is held back", () => {
  const fields = { spec: { ttlSecondsAfterFinished: 0, suspend: true } };
  const [job, other] = [objectOf('batch/v1', 'Job', fields), objectOf('example.com/v1', 'Job', fields)];
  expect([ttlOf(job), withoutTtl(job)]).toEqual([0, objectOf('batch/v1', 'Job', { spec: { suspend: true } })]);
  expect([ttlOf(other), withoutTtl(other)]).toEqual([undefined, other]);
});

describe('repeated keys', () => {
  const pod = (spec: Fields): Fields => ({ apiVersion: 'v1', kind: 'Pod', spec });
  const twice = [{ name: 'a' }, { name: 'a' }];

  test.each<[string, unknown, boolean]>([
    ['env', twice, true],
    ['env', [{ name: 'a' }, { name: 'b' }], false],
    ['env', [...twice, null], false],
    ['env', 'text', false],
    ['imagePullSecrets', twice, true],
    ['hostAliases', [{ ip: '::1' }, { ip: '::1' }], true],
    ['ports', [{ containerPort: 80 }, { containerPort: 80, protocol: 'TCP' }], true],
    ['ports', [{ containerPort: 80 }, { containerPort: 80, protocol: 'UDP' }], false],
    ['ports', [{ port: 80 }, { port: 80 }], false],
    ['tolerations', twice, false],
  ])('%s with %j: %s', (field, items, repeats) => {
    expect(repeatingLists(pod({ [field]: items }))).toEqual(repeats ? [{ parent: ['f:spec'], field, items }] : []);
  });

  test('are not looked for in a custom resource', () => {
    expect(repeatingLists({ ...pod({ env: twice }), apiVersion: 'example.com/v1' })).toEqual([]);
  });

  test.each(['containers', 'initContainers'])('are taken out of %s, and put back by name', (field) => {
    const body = pod({ [field]: [{ name: 'main', env: twice }] });
    const lists = repeatingLists(body);
    expect(withoutLists(body, lists)).toEqual(pod({ [field]: [{ name: 'main' }] }));
    expect(withLists(pod({ [field]: [{ name: 'injected' }, { name: 'main' }] }), lists)).toEqual(
      pod({ [field]: [{ name: 'injected' }, { name: 'main', env: twice }] }),
    );
  });
});
