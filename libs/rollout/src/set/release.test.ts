import { ReleaseSets } from '@belay/api';
import { expect, test } from 'vitest';
import { matchingClusters, type Cluster } from './clusters';
import { rangedChartOf, releaseFor, releaseNameOf, setLinkOf, templateOf, templateProblem } from './release';

const chart = { repository: 'https://charts.invalid', name: 'web', version: '1.0.0' };
const edge: Cluster = { kind: 'Secret', name: 'edge', uid: 'uid', labels: { env: 'prod', 'a.io/v': '1.x', n: 'A_b' } };
const PROD = { matchLabels: { env: 'prod' } };

const setOf = (template = {}, more = {}) =>
  ReleaseSets.schema.parse({
    metadata: {
      namespace: 'shop',
      name: 'web',
      uid: 'set',
      resourceVersion: '1',
      creationTimestamp: '2030-01-01T00:00:00Z',
    },
    spec: { clusters: { selector: PROD }, template: { spec: { chart, ...template } }, ...more },
  });
const render = (set, version?: string) => releaseFor(set, templateOf(set, version), edge);

test('a Release has the values of its cluster, and of each override that selects it in turn', () => {
  const overrides = [
    { selector: PROD, values: { deep: { a: 2, b: 2 } } },
    { selector: {}, values: { lacked: '${cluster.labels.none}' } },
    { selector: PROD, values: { deep: { b: '${cluster.labels.a.io/v}' } } },
  ];
  const { release } = render(setOf({ values: { name: '${cluster.name}', deep: { a: 1, c: 1 } } }, { overrides }));
  expect(release.spec.values).toEqual({ name: 'edge', deep: { a: 2, b: '1.x', c: 1 } });
  expect(release.spec).toMatchObject({ releaseName: 'web', kubeConfig: { secretRef: { name: 'edge', key: 'value' } } });
  expect(setLinkOf(release)).toEqual({ set: 'web', cluster: 'edge' });
  expect(setLinkOf({ metadata: { ...release.metadata, name: 'a-copy' } })).toBeUndefined();
});

test.each([
  [{ values: { a: '${cluster.labels.constructor}' } }, 'the cluster has no label constructor'],
  [{ targetNamespace: '${cluster.labels.n}' }, 'gives no valid spec.targetNamespace'],
  [{ chart: { ...chart, version: '${cluster.labels.a.io/v}' } }, 'needs an exact version'],
])('%j gives one cluster no Release', (template, message) => {
  expect(templateProblem(templateOf(setOf(template)))).toBeUndefined();
  expect(render(setOf(template))).toEqual({ ok: false, message: expect.stringContaining(message) });
});

test('an unknown variable is found in an override that selects no cluster', () => {
  const overrides = [{ selector: {}, values: { a: '${cluster.region}' } }];
  expect(templateProblem(templateOf(setOf({}, { overrides })))).toContain('spec.overrides[0].values.a has the unknown');
});

test('a range is replaced by its version, which goes by stages as deletion and adopt do not', () => {
  const ranged = setOf({ chart: { ...chart, version: '1.x' } });
  expect([rangedChartOf(ranged)?.version, rangedChartOf(setOf())]).toEqual(['1.x', undefined]);
  const { digest } = render(setOf({ adopt: true, deletion: { policy: 'Orphan' } }));
  expect(render(ranged, '1.0.0').digest).toBe(digest);
  expect(render(ranged, '1.1.0').digest).not.toBe(digest);
});

test('no two pairs of a set and a cluster share the name of a Release', () => {
  const long = 'x'.repeat(80);
  const names = [
    releaseNameOf('a', 'b.c'),
    releaseNameOf('a.b', 'c'),
    releaseNameOf('a', long),
    releaseNameOf('a', `${long}y`),
  ];
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^[a-z][-.a-z0-9]{1,62}$/);
});

test('a Cluster stands for its kubeconfig Secret, and counts once whichever versions serve it', () => {
  const capi = { ...edge, kind: 'Cluster' } as const;
  const other = { ...edge, name: 'other' };
  const candidates = [
    edge,
    { ...edge, name: 'edge-kubeconfig' },
    other,
    capi,
    capi,
    { ...edge, name: 'x', labels: {} },
  ];
  expect(matchingClusters(setOf(), candidates)).toEqual([capi, other]);
});
