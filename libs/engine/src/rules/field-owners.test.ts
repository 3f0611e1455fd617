import { describe, expect, test } from 'vitest';
import { autoscaledIn, type Autoscaler } from './autoscalers';
import { planApply, type ApplyPlan } from './field-owners';
import { liveObjectSchema, type ChartObject, type Fields, type FieldSet, type ManagedFields } from './object';

const ref = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
const head = { apiVersion: ref.apiVersion, kind: ref.kind, metadata: { name: ref.name } };

/** `spec/replicas` is a field, and `containers/=main` the item of that name. */
function fields(...paths: string[]): FieldSet {
  const set: FieldSet = {};
  for (const path of paths) {
    const steps = path.split('/').map((step) => (step.startsWith('=') ? `k:{"name":"${step.slice(1)}"}` : `f:${step}`));
    steps.reduce((parent, step) => (parent[step] ??= {}), set);
  }
  return set;
}

function entry(manager: string, fieldsV1: FieldSet, more: Partial<ManagedFields> = {}): ManagedFields {
  return { manager, operation: 'Update', apiVersion: 'apps/v1', fieldsType: 'FieldsV1', fieldsV1, ...more };
}

const helm = (...paths: string[]): ManagedFields => entry('helm', fields(...paths), { operation: 'Apply' });
const operator = (...paths: string[]): ManagedFields => entry('operator', fields(...paths));

function plan(
  chart: Fields,
  managedFields: ManagedFields[],
  { live = {}, ...how }: { live?: Fields; autoscaler?: Autoscaler; isTakeOver?: boolean } = {},
): ApplyPlan {
  const metadata = { name: 'web', uid: 'u', resourceVersion: '2', managedFields };
  const object = { ref, body: { ...head, ...chart } };
  return planApply(object, liveObjectSchema.parse({ ...live, metadata }), { isTakeOver: false, ...how });
}

test('a new object, and one that only Helm has applied, are applied as the chart has them', () => {
  const body = { ...head, spec: { replicas: 1, name: '', list: [{ name: 'a' }] } };
  expect(planApply({ ref, body }, undefined, { isTakeOver: false })).toEqual({ body });
  expect(plan(body, [helm('spec/replicas')], { live: { spec: { replicas: 2 } } })).toEqual({ body });
});

describe('the fields of the tool that deployed before', () => {
  const annotation = { 'f:metadata': { 'f:annotations': { 'f:meta.helm.sh/release-name': {} } } };

  test.each([
    ['helm', false],
    ['helm3', false],
    ['helm-v3.19', false],
    ['helm.exe', false],
    ['helm-controller', false],
    ['kubectl-client-side-apply', true],
    ['argocd-controller', true],
    ['kustomize-controller', true],
    ['before-first-apply', true],
  ])("%s's become Helm's, when a take-over is %s", (manager, isTakeOver) => {
    const entries = [entry(manager, fields('spec/a')), helm('spec/b'), operator('spec/c')];
    expect(plan({ spec: {} }, entries, { isTakeOver }).managedFields).toEqual([
      helm('spec/a', 'spec/b'),
      operator('spec/c'),
    ]);
  });

  test.each<[string, ManagedFields, boolean]>([
    ['an operator whose name has helm in it', entry('helm-operator', fields('data')), true],
    ['one whose name ends so', entry('not-helm', fields('data')), true],
    ['one whose name ends as a tool', entry('not-argocd', fields('data')), true],
    ['a tool, without a take-over', entry('argocd-controller', fields('data')), false],
    ["a person who wrote Helm's annotation", entry('kubectl-annotate', annotation), false],
    ['a person who added a label', entry('kubectl-label', fields('metadata/labels/team')), true],
    ['a person who added an annotation', entry('kubectl-annotate', fields('metadata/annotations/note')), true],
    ["Helm's own, on a subresource", entry('helm', fields('status'), { subresource: 'status' }), false],
  ])('are not those of %s', (_, other, isTakeOver) => {
    expect(plan({}, [helm('spec'), other], { isTakeOver }).managedFields).toBeUndefined();
  });

  test('move though that tool applied server-side too', () => {
    const entries = [entry('helm-controller', fields('spec/a'), { operation: 'Apply' })];
    expect(plan({ spec: {} }, entries).managedFields).toEqual([helm('spec/a')]);
  });

  test("are known by Helm's annotation, and keep their API version unless Helm has applied in another", () => {
    const earlier = entry('terraform', annotation, { apiVersion: 'apps/v0' });
    expect(plan({}, [earlier]).managedFields).toEqual([{ ...earlier, manager: 'helm', operation: 'Apply' }]);
    expect(plan({}, [earlier, helm()]).managedFields).toMatchObject([{ apiVersion: 'apps/v1' }]);
    expect(plan({}, [entry('helm', {})]).managedFields).toEqual([helm()]);
  });

  test("include the data that a Secret's stringData became", () => {
    const entries = [helm('stringData/token', 'data/user', 'type')];
    expect(plan({ kind: 'Secret' }, entries).managedFields).toEqual([helm('data/token', 'data/user', 'type')]);
    expect(plan({ kind: 'Secret' }, [helm('data/user')]).managedFields).toBeUndefined();
    expect(plan({ kind: 'Widget' }, entries).managedFields).toBeUndefined();
  });
});

describe('a field that another controller has filled', () => {
  test.each([[''], [null], [[]], [{}]])('is left out if the chart has %j', (empty) => {
    const chart = { hooks: ['a', 'b'].map((name) => ({ name, ca: empty })) };
    const { body } = plan(chart, [operator('hooks/=a/ca')]);
    expect(body.hooks).toEqual([{ name: 'a' }, { name: 'b', ca: empty }]);
  });

  test.each([['x'], [0], [false], [['x']], [{ a: 1 }]])('is applied if the chart has %j', (ca) => {
    expect(plan({ ca }, [operator('ca')]).body.ca).toEqual(ca);
  });

  test('is not wiped by an empty map around it, unless someone holds that map as a whole', () => {
    expect(plan({ data: {} }, [operator('data/key')]).body.data).toEqual({});
    expect(plan({ data: {} }, [operator('data/key'), operator('data')]).body).toEqual(head);
  });

  test('is put right if a person filled it', () => {
    expect(plan({ ca: '' }, [entry('kubectl-edit', fields('ca'))]).body.ca).toBe('');
  });

  test('is found in an item that leaves a part of its key to a default', () => {
    const set = { 'f:ports': { '.': {}, 'k:{"port":80,"protocol":"TCP"}': { 'f:name': {} } } };
    const ports = [{ port: 80, name: '' }, { port: 80, protocol: 'UDP', name: '' }, 'text'];
    expect(plan({ ports }, [entry('operator', set)]).body.ports).toEqual([{ port: 80 }, ports[1], 'text']);
  });

  test.each<[string, Fields, string, string]>([
    ['map', { spec: {} }, 'spec/tls/mode', 'spec/tls/ca'],
    ['item', { list: [{ name: 'b' }] }, 'list/=a/name', 'list/=a/args'],
    ['map of an item', { list: [{ name: 'a' }] }, 'list/=a/limits/cpu', 'list/=a/limits/memory'],
  ])('goes with the %s that the chart removes', (_, chart, ours, theirs) => {
    const [claimed, other] = plan(chart, [helm(ours), operator(theirs, 'other')]).managedFields ?? [];
    expect(claimed).toEqual(helm(ours, theirs));
    expect(JSON.stringify(other)).not.toContain(theirs.split('/').at(-1));
    expect(other?.fieldsV1).toHaveProperty(['f:other']);
  });

  test.each<[string, Fields, string, string]>([
    ['in a map that the chart still has', { spec: { tls: {} } }, 'spec/tls/mode', 'spec/tls/ca'],
    ['in a list that the chart removes', {}, 'list/=a/name', 'list/=b/name'],
    ['in a map that the chart left empty', {}, 'data', 'data/key'],
    ['if it is a label', {}, 'metadata/labels/a', 'metadata/labels/b'],
    ['if it is in the status', {}, 'status/a', 'status/b'],
  ])('stays %s', (_, chart, ours, theirs) => {
    expect(plan(chart, [helm(ours), operator(theirs)]).managedFields).toBeUndefined();
  });
});

describe('replicas', () => {
  const scaled = (manager: string): ManagedFields => entry(manager, fields('spec/replicas'), { subresource: 'scale' });
  const holders = {
    helm: [helm('spec/replicas')],
    autoscaler: [helm(), operator('other'), scaled('kube-controller-manager')],
    both: [helm('spec/replicas'), scaled('kube-controller-manager')],
    person: [helm(), scaled('kubectl')],
    operator: [helm(), operator('spec/replicas')],
  };

  test.each<[number | undefined, number | undefined, keyof typeof holders, Autoscaler | undefined, number | undefined]>(
    [
      [1, 8, 'autoscaler', undefined, undefined],
      [1, 0, 'autoscaler', 'in the chart', undefined],
      [0, 8, 'autoscaler', 'in the chart', 0],
      [3, 8, 'autoscaler', 'removed', 3],
      [3, 8, 'both', undefined, 3],
      [undefined, 6, 'helm', 'in the chart', 6],
      [1, 6, 'helm', 'in the chart', 6],
      [undefined, 6, 'helm', undefined, undefined],
      [2, 0, 'helm', 'in the chart', 2],
      [undefined, 0, 'helm', 'in the chart', undefined],
      [2, undefined, 'helm', 'in the chart', 2],
      [1, 5, 'person', undefined, 1],
      [1, 5, 'person', 'in the chart', undefined],
      [1, 5, 'operator', undefined, 1],
    ],
  )('%s in the chart and %s live, held by %s, autoscaler %s: %s', (asked, replicas, holder, autoscaler, applied) => {
    const how = { live: { spec: { replicas } }, autoscaler };
    const { body } = plan({ spec: { replicas: asked, paused: true } }, holders[holder], how);
    expect(body).toEqual({ ...head, spec: { replicas: applied, paused: true } });
  });

  test('an autoscaler names its workload, and one in the chart outweighs one that is removed', () => {
    const scaler = (apiVersion: string, kind: string, scaleTargetRef: Fields): ChartObject => ({
      ref: { ...ref, apiVersion, kind },
      body: { metadata: {}, spec: { scaleTargetRef } },
    });
    const keda = (name: string): ChartObject => scaler('keda.sh/v1alpha1', 'ScaledObject', { name });
    const objects = [
      scaler('autoscaling/v2', 'HorizontalPodAutoscaler', { kind: 'StatefulSet', name: 'db' }),
      scaler('autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', { name: 'other' }),
      keda('web'),
    ];
    expect(autoscaledIn([])).toEqual(new Map());
    expect(Object.fromEntries(autoscaledIn(objects, [keda('web'), keda('old')]))).toEqual({
      'apps/StatefulSet/shop/db': 'in the chart',
      'apps/Deployment/shop/web': 'in the chart',
      'apps/Deployment/shop/old': 'removed',
    });
  });
});

describe('the default rollingUpdate', () => {
  const rollingUpdate = { maxSurge: 1 };

  test.each([
    ['strategy', 'Recreate'],
    ['updateStrategy', 'OnDelete'],
  ])('is claimed, and so removed, when %s becomes %s', (field, type) => {
    const { managedFields } = plan({ spec: { [field]: { type } } }, [], {
      live: { spec: { [field]: { rollingUpdate } } },
    });
    const fieldsV1 = { 'f:spec': { [`f:${field}`]: { 'f:rollingUpdate': { '.': {}, 'f:maxSurge': {} } } } };
    expect(managedFields).toEqual([{ ...helm(), fieldsV1 }]);
  });

  test.each([
    [{ type: 'RollingUpdate' }, { rollingUpdate }],
    [{ type: 'Recreate', rollingUpdate }, { rollingUpdate }],
    [{ type: 'Recreate' }, {}],
  ])('is left alone with %j in the chart and %j live', (strategy, live) => {
    expect(plan({ spec: { strategy } }, [], { live: { spec: { strategy: live } } }).managedFields).toBeUndefined();
  });
});

describe('a list that repeats a key', () => {
  const withEnv = (...names: string[]): Fields => ({
    spec: { containers: [{ name: 'main', env: names.map((name) => ({ name })) }] },
  });
  const variable = (name: string): string => `spec/containers/=main/env/=${name}`;

  test('is held outside the apply, and keeps only what other controllers added to it', () => {
    const others = [operator(variable('injected'), variable('A')), entry('kubectl-set', fields(variable('edited')))];
    const live = withEnv('old', 'injected', 'edited', 'A');
    expect(plan(withEnv('A', 'A'), [helm(variable('old'), 'spec/paused'), ...others], { live })).toEqual({
      body: { ...head, ...withEnv('A', 'A', 'injected') },
      managedFields: [helm('spec/containers/=main', 'spec/paused'), entry('helm', fields(variable('old'))), ...others],
    });
  });

  test('may be new', () => {
    expect(plan(withEnv('A', 'A'), [helm(), operator('other')])).toEqual({ body: { ...head, ...withEnv('A', 'A') } });
  });
});
