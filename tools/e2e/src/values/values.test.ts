import { randomBytes } from 'node:crypto';
import { STORAGE_LABEL } from '@belay/api';
import { readHistory } from '@belay/helm';
import { ConfigMaps, Secrets } from '@belay/k8s';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { ECHO, helmTemplate, readEcho } from './echo';
import { valuesFile } from './generated';

const world = useWorld();
let others;
beforeAll(async () => {
  others = await Promise.all([world.startApp('ownership'), world.startApp('finalizer')]);
});

const base64 = (content) => Buffer.from(content).toString('base64');

async function scene(chartOptions = {}) {
  const namespace = await world.namespace({ tenant: true });
  const packaged = await testChart(chartOptions);
  const chart = await world.chartInConfigMap(packaged, namespace);
  return {
    namespace,
    packaged,
    create: (spec, name = 'web') => TestRelease.create(world, { namespace, name }, { chart, ...spec }),
    secret: (name, content, key = 'values.yaml') =>
      world.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace, name },
        data: { [key]: base64(content) },
      }),
    configMap: (name, fields) =>
      world.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name }, ...fields }),
    dataOf: async (name) => (await world.client.get(ConfigMaps, { namespace, name })).data,
  };
}

/** The standard ConfigMap holds the values as text, which Helm 4 cannot apply if they have control characters. */
const NO_WORKLOAD = { 'templates/configmap.yaml': '' };

const fromSecret = (name, more = {}) => ({ kind: 'Secret', name, ...more });
const valuesOf = async (release) => (await release.workload()).values;

describe.each([3, 4] as const)('under Helm %i', (helm) => {
  let deployer;
  beforeAll(async () => {
    deployer = await world.startApp('deployer', { helm });
    return () => deployer.stop();
  });

  test('what is deployed is what helm template renders from the same files', async () => {
    const defaults = { section0: { a: 'default', b: { c: 1 }, z: 2 }, section1: { c: [1] } };
    const { create, secret, configMap, dataOf, packaged } = await scene({
      files: { ...ECHO, ...NO_WORKLOAD },
      defaults,
    });
    const inline = fc.dictionary(
      fc.constantFrom('section0', 'section1', '__proto__', 'x'),
      fc.dictionary(
        fc.constantFrom('a', 'b', '__proto__'),
        fc.jsonValue({ maxDepth: 1, stringUnit: 'grapheme-ascii' }),
      ),
    );
    const file = valuesFile(60);
    let count = 0;

    await fc.assert(
      fc.asyncProperty(
        file,
        file,
        inline,
        file,
        fc.string({ unit: 'binary' }),
        async (first, second, values, valuesYaml, text) => {
          const name = `run-${++count}`;
          await secret(name, first);
          await configMap(name + '-values', { binaryData: { 'values.yaml': base64(second) }, data: { text } });
          const fromConfigMap = { kind: 'ConfigMap', name: name + '-values' };
          const valuesFrom = [
            fromSecret(name),
            fromConfigMap,
            { ...fromConfigMap, valuesKey: 'text', targetPath: 'set.a\\.b[1]' },
          ];
          await (await create({ valuesFrom, values, valuesYaml }, name)).deployed(1);

          const files = [first, second, JSON.stringify(values), valuesYaml].map((content) => ['--values', content]);
          const rendered = await helmTemplate({ dir: world.dir, helm, chart: packaged }, [
            ...files,
            ['--set-file=set.a\\.b[1]', text],
          ]);
          expect(readEcho(await dataOf(`${name}-echo`))).toEqual(rendered);
        },
      ),
      { numRuns: 2, endOnFailure: true },
    );
  });

  test('a targetPath value arrives byte for byte, also one that is not text', async () => {
    const template =
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bytes}\ndata:\n  text: {{ b64enc .Values.text }}\n  binary: {{ index .Values "a.b" 1 "=" | b64enc }}';
    const { create, secret, dataOf } = await scene({ files: { ...NO_WORKLOAD, 'templates/bytes.yaml': template } });
    const [text, binary] = [
      '\ufeff"a,b=c\\{d}\x85\0 😀\r\n',
      Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
    ];
    await Promise.all([secret('text', text), secret('binary', binary)]);
    const web = await create({
      valuesFrom: [fromSecret('text', { targetPath: 'text' }), fromSecret('binary', { targetPath: 'a\\.b[1].\\=' })],
    });
    await web.deployed(1);
    expect(await dataOf('bytes')).toEqual({ text: base64(text), binary: base64(binary) });

    await secret('binary', Buffer.from([0xfe]));
    await web.deployed(2);
    expect((await dataOf('bytes')).binary).toBe('/g==');
  });

  test('however a release fails, a secret value is in no log, event, status, record or argument', async () => {
    const [password, pin] = ['Tr0ub4dor&3 <planted>', 73519046];
    const object = (kind, rest) => ({ 'templates/bad.yaml': `apiVersion: v1\nkind: ${kind}\n${rest}` });
    const ways = {
      fail: [
        { 'templates/bad.yaml': '{{ fail (printf "no %s, %q, %v" .Values.password .Values.password .Values.pin) }}' },
        'no <hidden>, "<hidden>", <hidden>',
      ],
      schema: [
        { 'values.schema.json': '{"properties": {"password": {"pattern": "^a$"}, "pin": {"maximum": 9}}}' },
        'password',
      ],
      rejected: [
        object('ConfigMap', 'metadata: {name: a, labels: {a: {{ quote .Values.password }}}}'),
        'Invalid value',
      ],
      // Unlike the others, a hook is refused only once its revision is stored.
      hook: [
        object(
          'ConfigMap',
          'metadata: {name: c, annotations: {helm.sh/hook: pre-install}, labels: {a: {{ quote .Values.password }}}}',
        ),
        'Invalid value',
      ],
      encoded: [
        object('ConfigMap', 'metadata: {name: b, labels: {a: "={{ b64enc .Values.password }}"}}'),
        'Invalid value',
      ],
      mistyped: [
        object('Service', 'metadata: {name: a}\nspec: {ports: [{port: {{ quote .Values.password }}}]}'),
        'port',
      ],
      range: [object('Service', 'metadata: {name: b}\nspec: {ports: [{port: {{ int .Values.pin }}}]}'), 'port'],
      manifest: [{ 'templates/bad.yaml': '{{ .Values.password }}' }, 'YAML'],
      patch: [
        object(
          'ConfigMap',
          'metadata: {name: {{ quote .Values.password }}}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ quote .Values.password }}}',
        ),
        'postRenderers[0]',
      ],
    };
    const namespace = await world.namespace({ tenant: true });
    const stringData = { 'values.yaml': `pin: ${pin}`, password, broken: `a: 1\nb: *${password}`, scalar: password };
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'db' }, stringData });
    const valuesFrom = [fromSecret('db'), fromSecret('db', { valuesKey: 'password', targetPath: 'password' })];
    const create = async (name, files, spec) =>
      TestRelease.create(
        world,
        { namespace, name },
        { chart: await world.chartInConfigMap(await testChart({ name, files }), namespace), ...spec },
      );

    const failures = await Promise.all([
      ...Object.entries(ways).map(async ([name, [files, cause]]) => {
        const release = await create(name, files, {
          valuesFrom,
          postRenderers: name === 'patch' ? [{ kustomize: {} }] : [],
        });
        const { status } = await release.reaches('InstallFailed', cause);
        // The Release is suspended, so that its retries do not slow the tests that follow.
        await release.edit({ suspend: true });
        return status;
      }),
      ...['broken', 'scalar'].map(async (valuesKey) => {
        const release = await create(valuesKey, {}, { valuesFrom: [fromSecret('db', { valuesKey })] });
        return (await release.reaches('InvalidValues', `key ${valuesKey}, line `)).status;
      }),
    ]);
    const told = await eventually(async () => {
      const stream = await world.events({ namespace, type: 'release.failed' });
      const events = JSON.parse(
        await world.kubectl('get', 'events', '-n', namespace, '--field-selector=type=Warning', '-o=json'),
      ).items;
      expect(new Set(stream.map(({ name }) => name)).size).toBe(failures.length);
      expect(new Set(events.map(({ involvedObject }) => involvedObject.name)).size).toBe(failures.length);
      return { stream, events };
    });

    const forUsers = JSON.stringify({ failures, told });
    const logs = [deployer, ...others].map((app) => app.output());
    const forAdministrators = JSON.stringify([
      logs,
      world.helmRuns(),
      await world.kubectl('get', 'ownerships', '-o=json'),
    ]);
    for (const trace of ['Tr0ub', 'planted', base64(password).slice(0, 12), '73519046', '7.3519046', '73,519,046']) {
      expect(forUsers).not.toContain(trace);
      expect(forAdministrators).not.toContain(trace);
    }
    // With the digest, a weak secret could be found by trying.
    const [{ labels }] = await readHistory(world.client, { namespace, name: 'hook' });
    expect(forUsers).not.toContain(labels[STORAGE_LABEL.digest]);
  });
});

describe('with a deployer that never requeues by itself', () => {
  let proxy;
  beforeAll(async () => {
    ({ proxy } = await world.startApp('deployer', { proxy: true, settings: { BELAY_RECHECK: '1h' } }));
  });

  test('a null removes a default of the chart and counts as a change, and without it the default returns', async () => {
    const { create } = await scene({ defaults: { limits: { cpu: 1, memory: '1Gi' } } });
    const web = await create({});
    await web.deployed(1);
    await web.edit({ valuesYaml: 'limits: {memory: null}' });
    await web.deployed(2);
    expect(await valuesOf(web)).toEqual({ limits: { cpu: 1 } });
    await web.edit({ valuesYaml: null });
    await web.deployed(3);
    expect(await valuesOf(web)).toEqual({ limits: { cpu: 1, memory: '1Gi' } });
  });

  test("awkward numbers and words render as with the CLI, and the user's object is not rewritten", async () => {
    const { namespace, packaged, dataOf } = await scene({ files: ECHO });
    const text = '{a: 123456789, b: 9007199254740993, c: "007", d: "yes", e: 0644, f: yes}';
    const manifest = (name, field) =>
      `apiVersion: belay.dev/v1alpha1\nkind: Release\nmetadata: {name: ${name}, namespace: ${namespace}}\nspec:\n  chart: {configMapRef: {name: app-chart, key: chart.tgz}}\n  ${field}\n`;
    await world.run('kubectl', ['create', '-f-'], {
      input: `${manifest('tree', `values: ${text}`)}---\n${manifest('text', `valuesYaml: '${text}'`)}`,
    });
    await world.kubectl(
      'wait',
      'releases',
      '--all',
      '-n',
      namespace,
      '--for=condition=Ready',
      '--for=jsonpath={.metadata.finalizers[0]}',
      '--timeout=150s',
    );

    const rendered = await helmTemplate({ dir: world.dir, helm: 4, chart: packaged }, [['--values', text]]);
    for (const name of ['tree', 'text'])
      expect(readEcho(await eventually(() => dataOf(`${name}-echo`)))).toEqual(rendered);
    expect(
      await world.kubectl(
        'get',
        'release/tree',
        '-n',
        namespace,
        '-o=jsonpath={.metadata.generation} {.spec.values.b}',
      ),
    ).toBe('1 9007199254740993');
  });

  test('a change of a source is deployed at once, and one of comments or key order is not', async () => {
    const { namespace, create, secret, configMap } = await scene();
    const valuesFrom = [fromSecret('db'), { kind: 'ConfigMap', name: 'extra', optional: true }];
    const web = await create({ valuesFrom });
    await web.reaches('InvalidValues', `Secret ${namespace}/db does not exist`);
    await secret('db', 'a: 1\nb: 2\n');
    await web.deployed(1);
    await configMap('extra', { data: { 'values.yaml': 'b: 3' } });
    await web.deployed(2);
    expect(await valuesOf(web)).toEqual({ a: 1, b: 3 });

    await secret('db', '\ufeff---\r\n# Reordered\r\nb: 2\r\na: 0x1\r\n');
    await web.edit({ valuesYaml: '# Nothing yet' });
    await web.deployed(2);

    await secret('db', 'a: 1\n\tb: 2');
    await web.reaches('InvalidValues', `Secret ${namespace}/db, key values.yaml, line 2: `);
    await secret('db', 'a: 1');
    await web.deployed(2);
    await world.client.delete(ConfigMaps, { namespace, name: 'extra' });
    await web.reaches('InvalidValues', `ConfigMap ${namespace}/extra, key values.yaml, is missing`);
    await web.edit({ valuesFrom: [fromSecret('db')] });
    await web.deployed(3);
    expect(await valuesOf(web)).toEqual({ a: 1 });
  });

  test('a cache that lags behind never decides what is deployed', async () => {
    const { create, secret } = await scene();
    await secret('db', 'a: old');
    const web = await create({ valuesFrom: [fromSecret('db'), fromSecret('late', { optional: true })] });
    await web.deployed(1);

    const frozen = proxy.holdEvents({ resource: 'secrets', path: /fieldSelector=type/ });
    await Promise.all([secret('db', 'a: new'), secret('late', 'b: new')]);
    await frozen.arrived;
    await web.edit({ values: { c: 1 } });
    await web.deployed(2);
    expect(await valuesOf(web)).toEqual({ a: 'new', b: 'new', c: 1 });
    await web.edit({ timeout: '4m' });
    await web.deployed(2);
    frozen.release();
  });

  test('a release that is up to date, or waiting for its values, reads none of them', async () => {
    const { namespace, create, secret } = await scene();
    await secret('db', 'a: 1');
    const web = await create({
      interval: '1s',
      valuesFrom: [fromSecret('db'), fromSecret('none', { optional: true })],
    });
    const waiting = await create({ interval: '1s', valuesFrom: [fromSecret('none')] }, 'waiting');
    await Promise.all([web.deployed(1), waiting.reaches('InvalidValues')]);

    // Each time that this Release polls its repository, an interval has passed for the others too.
    const repository = await world.startRepository();
    const clock = await create(
      { interval: '1s', chart: { ...repository.publish(await testChart()), version: '*' } },
      'clock',
    );
    await clock.deployed(1);
    await eventually(async () => {
      proxy.forget();
      const before = repository.count();
      await eventually(() => repository.count() >= before + 2);
      expect(proxy.requests({ namespace, name: /^(db|none)$/ })).toEqual([]);
    });
    await clock.edit({ interval: '1h' });
  });

  test('a Release whose values are gone is uninstalled all the same', async () => {
    const { namespace, create, secret } = await scene();
    await secret('db', 'a: 1');
    const web = await create({ valuesFrom: [fromSecret('db')] });
    await web.deployed(1);
    await world.client.delete(Secrets, { namespace, name: 'db' });
    await web.reaches('InvalidValues');
    expect(await valuesOf(web)).toEqual({ a: 1 });

    await web.delete();
    await web.gone();
    expect(await web.workload()).toBeUndefined();
  });

  test('a successor whose values are missing does not hold up the deletion of the owner', async () => {
    const { namespace, create } = await scene();
    const web = await create({});
    await web.deployed(1);
    const chart = await world.chartInConfigMap(await testChart({ name: 'other' }), namespace);
    const successor = await create({ chart, releaseName: 'web', valuesFrom: [fromSecret('none')] }, 'successor');
    await successor.reaches('OwnershipConflict');
    await web.delete();
    await web.gone();
    await successor.reaches('InvalidValues');
  });

  test('values past a limit, or too large to store, leave the running revision alone', async () => {
    const { create, secret } = await scene({
      files: { 'templates/configmap.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}' },
    });
    const web = await create({});
    await web.deployed(1);

    await web.edit({ values: { a: JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`) } });
    await web.reaches('InvalidValues', 'spec.values: the values nest more than 100 levels');
    await Promise.all(['a', 'b'].map((name) => secret(name, randomBytes(500_000).toString('base64'))));
    await web.edit({ values: null, valuesFrom: ['a', 'b'].map((name) => fromSecret(name, { targetPath: name })) });
    await web.reaches('UpgradeFailed', 'too large for the Secret in which Helm stores it');
    expect(await web.history()).toEqual(['1 deployed']);

    await web.edit({ valuesFrom: null });
    await web.deployed(1);
  });

  test('a targetPath that is no path is refused when it is applied', async () => {
    const { create } = await scene();
    await expect(create({ valuesFrom: [fromSecret('db', { targetPath: 'a..b' })] })).rejects.toThrow('targetPath');
  });
});
